#include "program/command.h"

#include <sys/prctl.h>

#include <algorithm>
#include <csignal>
#include <iostream>
#include <optional>

#include <CLI/CLI.hpp>
#include <absl/strings/cord.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "program/signals.h"
#include "program/version.h"

namespace graphtap {
namespace {

constexpr absl::string_view kUsageMark = "graphtap/usage";
constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

int Report(const absl::Status& status, absl::string_view prefix) {
  if (status.ok()) return 0;
  if (status.GetPayload(kUsageMark)) {
    std::cerr << prefix << EscapeControls(status.message())
              << "\nRun with --help for more information.\n";
    return kWrongUsage;
  }
  std::cerr << prefix << EscapeControls(status.ToString(), "\n\t") << '\n';
  return kFailure;
}

std::string ListExamples(const std::string& examples) {
  return "Examples:\n  " + absl::StrReplaceAll(examples, {{"\n", "\n  "}});
}

// Describes the first word that no flag, argument or subcommand took. A mistyped word is often why
// an argument is missing too, so this is reported in preference to the parser's own error.
std::optional<std::string> DescribeStrayWord(const CLI::App& app) {
  std::vector<std::string> words = app.remaining();
  std::erase(words, "--");
  if (words.empty()) {
    return app.get_subcommands().empty() ? std::nullopt
                                         : DescribeStrayWord(*app.get_subcommands()[0]);
  }
  const bool is_flag = absl::StartsWith(words[0], "-");
  const std::string word = is_flag ? words[0].substr(0, words[0].find('=')) : words[0];
  std::vector<std::string> known;
  if (is_flag) {
    for (const CLI::Option* const option : app.get_options()) {
      for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
    }
  } else {
    for (const CLI::App* const command : app.get_subcommands(nullptr))
      known.push_back(command->get_name());
  }
  if (known.empty()) return "'" + word + "' is one argument too many";
  return absl::StrCat(app.get_name(), " has no ", is_flag ? "flag" : "command", " '", word, "'",
                      DidYouMean(word, std::vector<absl::string_view>(known.begin(), known.end())));
}

int ParseAndRun(CLI::App& app, int argc, char** argv, absl::string_view error_prefix,
                const std::function<absl::Status()>& run) try {
  // With these ignored, a closed pipe and a limit on file size show up as failed writes.
  (void)std::signal(SIGPIPE, SIG_IGN);
  (void)std::signal(SIGXFSZ, SIG_IGN);
  EndOnStopSignals();
  // Otherwise ps and pgrep would show graphtap-models, or the release archive's loader.
  prctl(PR_SET_NAME, app.get_name().c_str());
  app.set_version_flag("--version", [&app] { return DescribeVersion(app.get_name()); });
  app.parse(argc, argv);
  return Report(run(), error_prefix);
} catch (const CLI::Success& request) {
  return app.exit(request);
} catch (const CLI::ParseError& error) {
  return Report(WrongUsage(DescribeStrayWord(app).value_or(error.what())), error_prefix);
} catch (const std::bad_alloc&) {
  return Report(absl::ResourceExhaustedError("out of memory"), error_prefix);
} catch (const std::exception& error) {
  return Report(absl::InternalError(error.what()), error_prefix);
}

// Returns the first word that is not a flag, or "". No flag before a subcommand takes a value.
absl::string_view FindSubcommandName(std::span<char* const> words) {
  for (const absl::string_view word : words) {
    if (!absl::StartsWith(word, "-")) return word;
  }
  return "";
}

// Adds a subcommand to `app`, inside its group if its name has two words.
CLI::App* AddSubcommand(CLI::App& app, const Command::Help& help,
                        const std::vector<Heading>& groups) {
  const size_t space = help.name.find(' ');
  if (space == std::string::npos) return app.add_subcommand(help.name, help.summary);

  const std::string group = help.name.substr(0, space);
  const auto is_group = [&](CLI::App* other) { return other->get_name() == group; };
  if (app.get_subcommands(is_group).empty()) {
    const Heading& heading = *std::ranges::find(groups, group, &Heading::name);
    const std::string first_example = help.examples.substr(0, help.examples.find('\n'));
    app.add_subcommand(group, heading.summary)
        ->require_subcommand(1)
        ->footer(ListExamples(first_example));
  }
  return app.get_subcommand(group)->add_subcommand(help.name.substr(space + 1), help.summary);
}

}  // namespace

void Flags::Argument(const std::string& name, std::string& value, const std::string& help) {
  app_.add_option(name, value, help)->required()->option_text(" ");
}

void Flags::Argument(const std::string& name, std::vector<std::string>& values,
                     const std::string& help) {
  app_.add_option(name, values, help)->required()->option_text(" ");
}

void Flags::Switch(const std::string& names, bool& value, const std::string& help) {
  app_.add_flag(names, value, help);
}

void Flags::Option(const std::string& names, const std::string& hint, std::string& value,
                   const std::string& help) {
  const auto set = [&value, is_set = false](const std::string& text) mutable {
    value = text;
    if (is_set) return InvalidArgument("may be given only once");
    is_set = true;
    return absl::OkStatus();
  };
  Parsed(names, hint, set, help);
}

void Flags::Option(const std::string& names, const std::string& hint,
                   std::vector<std::string>& values, const std::string& help) {
  const auto add = [&values](const std::string& value) {
    values.push_back(value);
    return absl::OkStatus();
  };
  Parsed(names, hint, add, help + "; repeatable");
}

void Flags::Option(const std::string& names, const std::string& hint, Pairs& pairs,
                   const std::string& help) {
  const auto add = [&pairs, hint](const std::string& text) {
    const size_t equals = text.find('=');
    if (equals == std::string::npos || equals == 0 || equals + 1 == text.size())
      return InvalidArgument("'", text, "' is not ", hint);
    pairs.emplace_back(text.substr(0, equals), text.substr(equals + 1));
    return absl::OkStatus();
  };
  Parsed(names, hint, add, help + "; repeatable");
}

void Flags::Count(const std::string& names, int64_t& value, int64_t min, int64_t max,
                  const std::string& help) {
  const auto parse = [=, &value](const std::string& text) {
    if (absl::SimpleAtoi(text, &value) && value >= min && value <= max) return absl::OkStatus();
    return InvalidArgument(
        "'", text, "' is not a whole number from ", min,
        max == std::numeric_limits<int64_t>::max() ? " up" : absl::StrCat(" to ", max));
  };
  Parsed(names, "N", parse, help);
}

void Flags::Choice(const std::string& names, std::string& value,
                   const std::vector<std::string>& choices, const std::string& help) {
  const auto parse = [choices](const std::string& text) -> absl::StatusOr<std::string> {
    ASSIGN_OR_RETURN(const size_t index, ParseChoice(text, std::vector<absl::string_view>(
                                                               choices.begin(), choices.end())));
    return choices[index];
  };
  Parsed(names, absl::StrJoin(choices, "|"), value, parse, help);
}

void Flags::Parsed(const std::string& names, const std::string& hint,
                   std::function<absl::Status(const std::string&)> parse, const std::string& help) {
  const auto parse_all = [names, parse = std::move(parse)](const CLI::results_t& texts) {
    for (const std::string& text : texts) {
      const absl::Status status = parse(text);
      if (!status.ok()) throw CLI::ValidationError(names, std::string(status.message()));
    }
    return true;
  };
  app_.add_option(names, parse_all, help)->expected(1)->take_all()->option_text(hint);
}

void Flags::RefuseEmpty(const std::string& name) {
  app_.get_option(name)->check(
      [](const std::string& text) { return text.empty() ? "must not be empty" : ""; });
}

void Flags::Require(const std::string& name) {
  app_.get_option(name)->required();
  RefuseEmpty(name);
}

void Flags::Need(const std::string& name, const std::string& other) {
  app_.get_option(name)->needs(other);
}

void Flags::Exclude(const std::string& name, const std::string& other) {
  app_.get_option(name)->excludes(other);
}

absl::Status WrongUsage(absl::string_view message) {
  absl::Status status = absl::InvalidArgumentError(message);
  status.SetPayload(kUsageMark, absl::Cord());
  return status;
}

absl::StatusOr<double> ParseAmount(absl::string_view text) {
  if (double number = 0; absl::SimpleAtod(text, &number) && number >= 0) return number;
  return InvalidArgument("'", text, "' is not a number from 0 up");
}

absl::StatusOr<double> ParseShare(absl::string_view text) {
  const double whole = absl::EndsWith(text, "%") ? 100 : 1;
  const double share = ParseAmount(absl::StripSuffix(text, "%")).value_or(HUGE_VAL) / whole;
  if (share <= 1) return share;
  return InvalidArgument("'", text, "' is not a share, such as 0.05 or 5%");
}

absl::StatusOr<absl::Duration> ParsePositiveDuration(absl::string_view text) {
  absl::StatusOr<absl::Duration> duration = ParseDuration(text);
  if (duration.ok() && *duration == absl::ZeroDuration())
    return InvalidArgument("'", text, "' is not above 0");
  return duration;
}

int RunSubcommand(const std::vector<std::unique_ptr<Command>>& commands,
                  const std::vector<Heading>& groups, int argc, char** argv) {
  CLI::App app("A flight recorder for tensor graphs: run them, and read what they said.",
               "graphtap");
  app.require_subcommand(0, 1);
  app.footer("Example:\n  graphtap tail logs -f\n\nEach subcommand has a --help of its own.");

  const std::span<char* const> words = std::span(argv, argc).subspan(1);
  Command* chosen = nullptr;
  for (const std::unique_ptr<Command>& command : commands) {
    const Command::Help help = command->Describe();
    if (command->IsExternal() && help.name == FindSubcommandName(words))
      return Report(command->Run(), "");
    CLI::App* const subcommand = AddSubcommand(app, help, groups);
    subcommand->footer(ListExamples(help.examples));
    subcommand->callback([&chosen, &command] { chosen = command.get(); });
    // Declaring flags takes time, which is wasted on a subcommand that no word names.
    if (std::ranges::find(words, subcommand->get_name()) == words.end()) continue;
    Flags flags(subcommand);
    command->Declare(flags);
  }
  if (argc == 1) {
    std::cerr << app.help();
    return kWrongUsage;
  }
  return ParseAndRun(app, argc, argv, "", [&] {
    if (chosen == nullptr) return WrongUsage("Say which command.");
    const absl::Status status = chosen->Run();
    return absl::IsCancelled(status) ? absl::OkStatus() : status;
  });
}

int RunProgram(Command& program, absl::string_view error_prefix, int argc, char** argv) {
  const Command::Help help = program.Describe();
  CLI::App app(help.summary, help.name);
  app.footer(help.notes + ListExamples(help.examples));
  Flags flags(&app);
  program.Declare(flags);
  return ParseAndRun(app, argc, argv, error_prefix, [&] { return program.Run(); });
}

}  // namespace graphtap
