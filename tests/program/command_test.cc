#include "program/command.h"

#include <absl/strings/str_split.h>

#include "tests/support/matchers.h"

namespace graphtap {
namespace {

// Notes how it was run, in a log that several commands share.
class NotingCommand final : public Command {
 public:
  NotingCommand(std::string name, std::vector<std::string>* log)
      : name_(std::move(name)), log_(*log) {}

  Help Describe() const override { return {name_, "A command.", "graphtap " + name_}; }
  bool IsExternal() const override { return name_ == "external"; }

  void Declare(Flags& flags) override {
    flags.Argument("WORD", word_, "A word");
    flags.Option("--name", "NAME", option_, "A name");
  }

  absl::Status Run() override {
    log_.push_back(name_ + "(" + word_ + "," + option_ + ")");
    if (word_ == "closed") return absl::CancelledError();
    if (word_ == "misused") return WrongUsage("that is wrong");
    return word_ == "broken" ? absl::DataLossError("it broke") : absl::OkStatus();
  }

 private:
  const std::string name_;
  std::vector<std::string>& log_;
  std::string word_;
  std::string option_;
};

class SubcommandTest : public testing::Test {
 protected:
  // Returns the exit status, and leaves what went to standard error in `errors`.
  int Call(const std::string& line) {
    std::vector<std::unique_ptr<Command>> commands;
    for (const char* const name : {"external", "plain", "group first", "group second"})
      commands.push_back(std::make_unique<NotingCommand>(name, &ran));
    std::vector<std::string> words = absl::StrSplit("graphtap " + line, ' ');
    std::vector<char*> argv(words.size());
    std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
    testing::internal::CaptureStderr();
    const int status = RunSubcommand(commands, {{"group", "A group."}},
                                     static_cast<int>(argv.size()), argv.data());
    errors = testing::internal::GetCapturedStderr();
    return status;
  }

  std::vector<std::string> ran;
  std::string errors;
};

TEST_F(SubcommandTest, OnlyTheNamedCommandRunsWhateverItsArgumentsAreCalled) {
  EXPECT_EQ(Call("plain external --name group"), 0);
  EXPECT_EQ(Call("group second plain"), 0);
  EXPECT_THAT(ran, ElementsAre("plain(external,group)", "group second(plain,)"));
}

TEST_F(SubcommandTest, AnExternalCommandRunsWithNothingParsed) {
  EXPECT_EQ(Call("external word --unknown --help"), 0);
  EXPECT_EQ(Call("--help external"), 0);
  EXPECT_THAT(ran, ElementsAre("external(,)", "external(,)"));
}

TEST_F(SubcommandTest, AMistypedCommandGetsASuggestionAndRunsNothing) {
  for (const auto& [line, suggestion] :
       {std::pair("externl", "'external'"), std::pair("plan external", "'plain'"),
        std::pair("group secnd", "'second'"), std::pair("group first word --nam=a", "'--name'")}) {
    EXPECT_EQ(Call(line), 2);
    EXPECT_THAT(errors, HasSubstr(std::string("did you mean ") + suggestion));
  }
  EXPECT_THAT(ran, IsEmpty());
}

TEST_F(SubcommandTest, TheExitStatusTellsFailureFromWrongUsage) {
  EXPECT_EQ(Call("plain closed"), 0);
  EXPECT_EQ(errors, "");
  EXPECT_EQ(Call("plain broken"), 1);
  EXPECT_EQ(errors, "DATA_LOSS: it broke\n");
  EXPECT_EQ(Call("plain misused"), 2);
  EXPECT_EQ(errors, "that is wrong\nRun with --help for more information.\n");
  EXPECT_EQ(Call("plain word --name a --name b"), 2);
  EXPECT_THAT(errors, HasSubstr("may be given only once"));
}

}  // namespace
}  // namespace graphtap
