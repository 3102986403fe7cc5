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

  // Declares a positional argument, which is required.
  void Argument(const std::string& name, std::string& value, const std::string& help);
  void Argument(const std::string& name, std::vector<std::string>& values, const std::string& help);

  void Switch(const std::string& names, bool& value, const std::string& help);

  // Declares a flag that takes a value. `hint` stands for the value in the help, as "DIR" does. A
  // flag that sets a single string may be given only once.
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

  // Declares a flag whose value is one of `choices`. Without the flag, `value` keeps its default.
  void Choice(const std::string& names, std::string& value, const std::vector<std::string>& choices,
              const std::string& help);

  // Declares a flag that calls `parse` for each use. An error from that counts as wrong usage.
  void Parsed(const std::string& names, const std::string& hint,
              std::function<absl::Status(const std::string&)> parse, const std::string& help);

  // Declares a flag that sets `value`. `parse` turns its text into a StatusOr of the value.
  void Parsed(const std::string& names, const std::string& hint, auto& value, const auto& parse,
              const std::string& help) {
    const auto set = [&value, parse](const std::string& text) {
      auto parsed = parse(text);
      if (parsed.ok()) value = *parsed;
      return parsed.status();
    };
    Parsed(names, hint, set, help);
  }

  // Makes an empty value an error. Otherwise an unset shell variable would count as leaving the
  // flag out, which may mean something quite different.
  void RefuseEmpty(const std::string& name);
  // Makes it an error to leave the flag out, or to give it an empty value.
  void Require(const std::string& name);
  // Makes it an error to give `name` without `other`.
  void Need(const std::string& name, const std::string& other);
  // Makes it an error to give both flags.
  void Exclude(const std::string& name, const std::string& other);

 private:
  CLI::App& app_;
};

// One line of a list of subcommands.
struct Heading {
  const char* name;
  const char* summary;
};

// A program, or one of its subcommands.
class Command {
 public:
  struct Help {
    std::string name;  // One word, or the name of a group and one word.
    std::string summary;
    std::string examples;  // One on each line.
    std::string notes;     // A program's help shows these paragraphs before the examples.
  };

  virtual ~Command() = default;
  virtual Help Describe() const = 0;
  virtual void Declare(Flags& flags) = 0;

  // Returns true if another program parses this subcommand's flags. Run() is then called as soon as
  // the subcommand is named, with nothing parsed.
  virtual bool IsExternal() const { return false; }

  // Does the work. If a subcommand returns CANCELLED, its output was closed, which is no failure.
  virtual absl::Status Run() = 0;
};

// Makes the error that Run() returns when flags do not go together. The exit status is then 2.
absl::Status WrongUsage(absl::string_view message);

absl::StatusOr<absl::Duration> ParsePositiveDuration(absl::string_view text);

// The first reads a number from 0 up. The second reads one from 0 to 1, or a percentage.
absl::StatusOr<double> ParseAmount(absl::string_view text);
absl::StatusOr<double> ParseShare(absl::string_view text);

// Each of these is the whole of a main(). It parses the command line, runs the command, reports any
// error on standard error, and returns the exit status.

// Runs the one of graphtap's `commands` that the command line names. `groups` has a heading for
// each word that starts a two-word name, such as "graph".
int RunSubcommand(const std::vector<std::unique_ptr<Command>>& commands,
                  const std::vector<Heading>& groups, int argc, char** argv);

// Runs a program that has no subcommands. Its error message starts with `error_prefix`.
int RunProgram(Command& program, absl::string_view error_prefix, int argc, char** argv);

}  // namespace graphtap
