#include "cli/hand_over.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include <absl/strings/str_cat.h>

namespace graphtap {
namespace {

// Returns the path of the running program, with symbolic links resolved.
std::filesystem::path OwnPath() {
  std::error_code error;
  std::filesystem::path path = std::filesystem::read_symlink("/proc/self/exe", error);
  if (!error) return path;
  // A chroot may have no /proc. The kernel also gives the path by which the program was started.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return std::filesystem::canonical(reinterpret_cast<const char*>(getauxval(AT_EXECFN)), error);
}

class HandOver final : public Command {
 public:
  HandOver(Heading heading, char** argv) : heading_(heading), argv_(argv) {}

  Help Describe() const override { return {heading_.name, heading_.summary}; }
  bool IsExternal() const override { return true; }
  void Declare(Flags& /*flags*/) override {}

  absl::Status Run() override {
    // The program has the same place in the build directory as in an installation.
    const std::string program = OwnPath().parent_path().parent_path() / "libexec/graphtap-models";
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
