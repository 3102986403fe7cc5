// Random changes to a log, against a model that knows what each file should have delivered.

#include <random>

#include <absl/strings/str_cat.h>

#include "tests/support/logs.h"

namespace graphtap {
namespace {

// Every record has a step of its own, so a set of steps says what was lost or repeated.
class Simulation {
 public:
  explicit Simulation(uint64_t seed) : random_(seed) { Restart(""); }

  void Run() {
    for (int i = 0; i < 60; ++i) {
      Change(absl::StrCat("logs/r", Pick(2), "/", Pick(3), ".tfevents"));
      if (Pick(2) == 0) Poll(absl::Milliseconds(Pick(1000)));
      if (Pick(10) == 0) Restart(Pick(2) == 0 ? reader_->Cursor() : saved_);
    }
    Settle();
    EXPECT_EQ(delivered_, expected_);
  }

 private:
  struct File {
    std::string unwritten;  // The rest of a cut-off record.
    int64_t unwritten_step = 0;
  };

  size_t Pick(size_t count) { return random_() % count; }

  void Change(const std::string& path) {
    if (!model_.contains(path)) files_.Put(path, "");
    File& file = model_[path];
    const size_t action = Pick(12);
    if (action == 0) {
      files_.Put(path, files_.Get(path));  // As rsync does.
    } else if (action == 1) {
      Settle();  // What is destroyed before it was read is not the reader's loss.
      Pick(2) == 0 ? files_.Set(path, "") : files_.Put(path, "");
      file = {};
    } else if (action == 2) {
      Settle();
      Must(files_.Remove(path));
      model_.erase(path);
    } else if (!file.unwritten.empty()) {
      files_.Append(path, std::exchange(file.unwritten, ""));
      expected_[path].push_back(file.unwritten_step);
    } else if (action == 3) {
      files_.Append(path, std::string(1 + Pick(40), '\xab'));
    } else if (action < 7) {
      const std::string frame = Scalars(next_step_, next_step_ + 1);
      const size_t cut = 1 + Pick(frame.size() - 1);
      files_.Append(path, frame.substr(0, cut));
      file = {frame.substr(cut), next_step_++};
    } else {
      for (size_t count = 1 + Pick(5); count > 0; --count, ++next_step_) {
        files_.Append(path, Scalars(next_step_, next_step_ + 1));
        expected_[path].push_back(next_step_);
      }
    }
  }

  void Poll(absl::Duration after) {
    files_.clock.Advance(after);
    for (Batch batch; reader_->Next(batch);) {
      for (const Value& value : batch.values)
        delivered_["logs/" + batch.file].push_back(value.step);
      if (Pick(2) == 0) saved_ += reader_->TakeCursorUpdate();
    }
    saved_ += reader_->TakeCursorUpdate();
  }

  void Settle() {
    for (int i = 0; i < 3; ++i) Poll(absl::Seconds(3));
  }

  void Restart(std::string cursor) {
    reader_ =
        Must(LogReader::Open("logs", In(files_, {.follow = true, .cursor = std::move(cursor)})));
    saved_ = reader_->Cursor();
  }

  std::mt19937_64 random_;
  MemoryFileSystem files_;
  std::unique_ptr<LogReader> reader_;
  std::string saved_;  // A cursor and its updates.
  std::map<std::string, File> model_;
  std::map<std::string, std::vector<int64_t>> expected_;
  std::map<std::string, std::vector<int64_t>> delivered_;
  int64_t next_step_ = 1;
};

TEST(FollowerModelTest, DeliversEachFilesRecordsOnceAndInOrder) {
  for (uint64_t seed = 1; seed <= 1000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    Simulation(seed).Run();
  }
}

}  // namespace
}  // namespace graphtap
