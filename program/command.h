#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

namespace CLI {
class App;
}

namespace graphtap {

// The flags of one command. CLI11 is slow to compile, so only command.cc includes it.
class Flags {
 public:
  explicit Flags(CLI::App* app) : app_(*app) {}

  // Each of these is required.
  void Argument(const std::string& name, std::string& value, const std::string& help);
  void Argument(const std::string& name, std::vector<std::string>& values, const std::string& help);

  void Switch(const std::string& names, bool& value, const std::string& help);

  // `hint` stands for the value in the help: "DIR", "N". The first may be given only once.
  void Option(const std::string& names, const std::string& hint, std::string& value,
              const std::string& help);
  void Option(const std::string& names, const std::string& hint, std::vector<std::string>& values,
              const std::string& help);
  // Each use is NAME=VALUE, with neither part empty.
  using Pairs = std::vector<std::pair<std::string, std::string>>;
  void Option(const std::string& names, const std::string& hint, Pairs& pairs,
              const std::string& help);
  void Count(const std::string& names, int64_t& value, int64_t min, int64_t max,
             const std::string& help);

  // `value` keeps its default, or becomes one of the choices.
  void Choice(const std::string& names, std::string& value, const std::vector<std::string>& choices,
              const std::string& help);

  // Calls `parse` for each use. Its error is wrong usage.
  void Parsed(const std::string& names, const std::string& hint,
              std::function<absl::Status(const std::string&)> parse, const std::string& help);

  // `parse` turns text into a StatusOr of the value.
  void Parsed(const std::string& names, const std::string& hint, auto& value, const auto& parse,
              const std::string& help) {
    const auto set = [&value, parse](const std::string& text) {
      auto parsed = parse(text);
      if (parsed.ok()) value = *parsed;
      return parsed.status();
    };
    Parsed(names, hint, set, help);
  }

  // For a flag whose absence means something else, so that an unset shell variable cannot choose
  // that.
  void RefuseEmpty(const std::string& name);
  // It must be given, and not be empty.
  void Require(const std::string& name);
  void Need(const std::string& name, const std::string& other);
  void Exclude(const std::string& name, const std::string& other);

 private:
  CLI::App& app_;
};

class Command {
 public:
  struct Help {
    std::string name;  // One word, or "graph" and one.
    std::string summary;
    std::string examples;
  };

  virtual ~Command() = default;
  virtual Help Describe() const = 0;
  virtual void Declare(Flags& flags) = 0;

  // From a subcommand, CANCELLED means that the output was closed, which is no failure.
  virtual absl::Status Run() = 0;
};

// For Run() to return when flags do not go together. The exit status is then 2.
absl::Status WrongUsage(absl::string_view message);

// The place of `text` among the choices, in any letter case.
absl::StatusOr<size_t> ParseChoice(absl::string_view text,
                                   std::span<const absl::string_view> choices);
absl::StatusOr<absl::Duration> ParsePositiveDuration(absl::string_view text);

// Both are a program's whole main(): they parse the command line, run the command, report its error
// after `error_prefix`, and return the exit status.
int RunSubcommand(const std::vector<std::unique_ptr<Command>>& commands, int argc, char** argv);
int RunProgram(Command& program, absl::string_view error_prefix, int argc, char** argv);

}  // namespace graphtap
