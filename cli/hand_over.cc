#include "cli/hand_over.h"

#include <unistd.h>

#include <cerrno>

#include <absl/strings/str_cat.h>

#include "base/install_prefix.h"

namespace graphtap {
namespace {

class HandOver final : public Command {
 public:
  HandOver(Heading heading, char** argv) : heading_(heading), argv_(argv) {}

  Help Describe() const override { return {heading_.name, heading_.summary}; }
  bool IsExternal() const override { return true; }
  void Declare(Flags& /*flags*/) override {}

  absl::Status Run() override {
    const std::string program = InstallPrefix() / "libexec/graphtap-models";
    execv(program.c_str(), argv_);
    const int error = errno;
    return absl::ErrnoToStatus(
        error, absl::StrCat("'graphtap ", heading_.name, "' needs the program ", program,
                            ", which is installed with graphtap"));
  }

 private:
  const Heading heading_;
  char** const argv_;
};

}  // namespace

std::unique_ptr<Command> HandOverCommand(Heading heading, char** argv) {
  return std::make_unique<HandOver>(heading, argv);
}

}  // namespace graphtap
