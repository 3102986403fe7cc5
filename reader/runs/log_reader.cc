#include "graphtap/reader/log_reader.h"

#include <cstdlib>
#include <map>
#include <set>

#include "base/status.h"
#include "proto/archive.h"
#include "reader/runs/cursor.h"
#include "reader/runs/run_tail.h"
#include "reader/runs/watcher.h"

namespace graphtap {
namespace {

using Scope = RunTail::Scope;

// A run that has just had new data is polled this often, and half as often after each quiet poll.
constexpr absl::Duration kTick = absl::Milliseconds(50);

// The slowest pace is at least this, and otherwise what keeps an idle follower under 1% of a core.
constexpr absl::Duration kQuietInterval = absl::Milliseconds(400);
constexpr absl::Duration kIntervalPerFile = absl::Milliseconds(1);

// A deleted run's positions are kept this long, in case it comes back.
constexpr absl::Duration kMissingRunMemory = absl::Hours(1);

// Finds the runs under a path, and gives each a pass when it is due.
class TreeReader final : public LogReader {
 public:
  TreeReader(const RunLocation& root, ReadContext context, std::optional<Watcher> watcher,
             const proto::Cursor& cursor)
      : context_(std::move(context)), watcher_(std::move(watcher)) {
    for (const proto::Cursor::Run& saved : cursor.runs()) {
      AddRun(saved.name().empty() ? root : root.Child(saved.name())).tail.Restore(saved);
    }
    AddRun(root);
  }

  bool Next(Batch& batch) override {
    batch.Clear();
    bool has_looked = false;
    while (batch.notices.empty()) {
      if (current_ == nullptr) {
        if (watcher_ && !has_looked) FindDueRuns();
        has_looked = true;
        if (due_.empty()) break;
        BeginPass(batch);
      } else if (current_->tail.Next(batch)) {
        current_->interval = kTick;
        return true;
      } else {
        EndPass();
      }
    }
    if (!batch.notices.empty()) return true;
    if (watcher_) watcher_->SetAlarm(polls_.begin()->first - Elapsed());
    return false;
  }

  int descriptor() const override { return watcher_ ? watcher_->descriptor() : -1; }

  std::string Cursor() const override {
    proto::Cursor cursor;
    for (const auto& [key, run] : runs_) {
      if (run.tail.file_count() > 0) run.tail.Save(*cursor.add_runs());
    }
    return EncodeCursor(std::move(cursor));
  }

  std::string TakeCursorUpdate() override {
    proto::Cursor update;
    update.set_is_update(true);
    for (Run* const run : std::exchange(unsaved_, {})) {
      if (!run->tail.SaveChanges(*update.add_runs())) update.mutable_runs()->RemoveLast();
    }
    if (current_ != nullptr) unsaved_.insert(current_);
    if (has_forgotten_a_run_) {
      // An update cannot remove a run, so a whole cursor takes its place.
      has_forgotten_a_run_ = false;
      return Cursor();
    }
    return update.runs().empty() ? "" : EncodeCursor(std::move(update));
  }

 private:
  struct Run {
    Run(RunLocation location, ReadContext* context) : tail(std::move(location), context) {}
    const std::string& key() const { return tail.location().relative; }

    RunTail tail;
    uint64_t identity = 0;  // Of the directory that is being watched.
    size_t counted_files = 0;
    absl::Duration interval = absl::InfiniteDuration();
    absl::Duration next_poll;
    absl::Duration last_full_pass;
    absl::Duration last_present;
  };

  absl::Duration Elapsed() const { return context_.options.clock->Elapsed(); }

  absl::Duration SlowestInterval() const {
    return std::max(kQuietInterval,
                    kIntervalPerFile * static_cast<int64_t>(runs_.size() + file_count_));
  }

  Run& AddRun(const RunLocation& location) {
    const auto [entry, is_new] = runs_.try_emplace(location.relative, location, &context_);
    Run& run = entry->second;
    if (is_new) {
      run.last_present = Elapsed();
      run.last_full_pass = run.last_present;
    }
    if (is_new || run.tail.is_missing()) MarkDue(run, Scope::kEverything);
    return run;
  }

  void MarkDue(Run& run, Scope scope) {
    run.tail.WidenScope(scope);
    due_.insert(run.key());
  }

  void FindDueRuns() {
    const bool is_complete = watcher_->Drain([&](const Watcher::Change& change) {
      const auto run = runs_.find(change.key);
      if (run == runs_.end()) return;
      // The directory itself went, and its successor may get the same inode.
      if (change.name.empty()) run->second.identity = 0;
      run->second.tail.ScheduleFile(std::string(change.name));
      MarkDue(run->second, change.is_content ? Scope::kScheduledFiles : Scope::kLiveFiles);
    });
    if (!is_complete) {
      for (auto& [key, run] : runs_) MarkDue(run, Scope::kEverything);
    }
    const absl::Duration now = Elapsed();
    while (!polls_.empty() && polls_.begin()->first <= now) {
      Run& run = *polls_.extract(polls_.begin()).value().second;
      const bool is_full = now - run.last_full_pass >= SlowestInterval() - kTick;
      if (is_full) run.last_full_pass = now;
      run.interval *= 2;
      MarkDue(run, is_full ? Scope::kEverything : Scope::kLiveFiles);
    }
  }

  // Runs take turns in name order, so that a busy one cannot starve the rest.
  void BeginPass(Batch& batch) {
    auto next = due_.lower_bound(turn_);
    if (next == due_.end()) next = due_.begin();
    current_ = &runs_.at(*next);
    due_.erase(next);
    turn_ = current_->key() + '\0';
    unsaved_.insert(current_);
    if (current_->tail.needs_another_pass() && !Attach(*current_)) {
      current_->tail.SkipPass();
      return;
    }
    for (const std::string& name : current_->tail.BeginPass(batch))
      AddRun(current_->tail.location().Child(name));
  }

  // Watches the directory before it is listed, so that nothing falls between the two. Returns false
  // for a link back to one of its own parents.
  bool Attach(Run& run) {
    const RunLocation& location = run.tail.location();
    const uint64_t identity =
        context_.options.files->Stat(location.directory).value_or(FileInfo()).identity;
    if (identity == 0 || identity == run.identity) return true;
    if (location.IsLoop(*context_.options.files)) return false;
    if (watcher_) watcher_->Watch(location.directory, run.key());
    run.identity = identity;
    return true;
  }

  void EndPass() {
    Run& run = *std::exchange(current_, nullptr);
    file_count_ = file_count_ - run.counted_files + run.tail.file_count();
    run.counted_files = run.tail.file_count();
    if (run.tail.needs_another_pass()) due_.insert(run.key());
    if (!watcher_) return;

    const absl::Duration now = Elapsed();
    if (!run.tail.is_missing()) run.last_present = now;
    const bool is_forgotten = now - run.last_present > kMissingRunMemory ||
                              (run.tail.is_missing() && run.tail.file_count() == 0);
    const bool was_queued = polls_.erase({run.next_poll, &run}) > 0;
    if (is_forgotten && !run.key().empty()) {
      const std::string key = run.key();
      file_count_ -= run.counted_files;
      has_forgotten_a_run_ |= run.tail.file_count() > 0;
      unsaved_.erase(&run);
      due_.erase(key);
      runs_.erase(key);
      return;
    }
    run.interval = std::min(run.interval, run.tail.is_in_doubt() ? 4 * kTick : SlowestInterval());
    // Polls fall on a common grid, so that many runs share one wake-up.
    const absl::Duration next =
        absl::Floor(now + run.interval, std::min(run.interval, kQuietInterval));
    run.next_poll = was_queued ? std::min(run.next_poll, next) : next;
    polls_.emplace(run.next_poll, &run);
  }

  ReadContext context_;
  std::optional<Watcher> watcher_;
  std::map<std::string, Run> runs_;
  size_t file_count_ = 0;
  std::set<std::string> due_;
  std::string turn_;  // The next pass goes to the first due run from this name on.
  Run* current_ = nullptr;
  std::set<std::pair<absl::Duration, Run*>> polls_;

  // These two say what has happened since the last update of the cursor.
  std::set<Run*> unsaved_;
  bool has_forgotten_a_run_ = false;
};

}  // namespace

SummaryPlaces FindSummaryPlaces() {
  const auto variable = [](const char* name) {
    return absl::NullSafeStringView(std::getenv(name));
  };
  SummaryPlaces places{.is_enabled = variable("GRAPHTAP_SUMMARIES") != "off"};
  if (!variable("GRAPHTAP_CACHE").empty()) {
    places.cache = JoinPath(variable("GRAPHTAP_CACHE"), "summaries");
  } else if (!variable("XDG_CACHE_HOME").empty()) {
    places.cache = JoinPath(variable("XDG_CACHE_HOME"), "graphtap/summaries");
  } else if (!variable("HOME").empty()) {
    places.cache = JoinPath(variable("HOME"), ".cache/graphtap/summaries");
  }
  return places;
}

absl::StatusOr<std::unique_ptr<LogReader>> LogReader::Open(const std::string& path,
                                                           ReadOptions options) {
  ASSIGN_OR_RETURN(Matcher matcher, Matcher::Create(options.filter));
  ASSIGN_OR_RETURN(const proto::Cursor cursor, DecodeCursor(std::exchange(options.cursor, {})));
  const absl::Status exists = StatSegment(*options.files, path).status();
  if (!options.follow || !absl::IsNotFound(exists)) RETURN_IF_ERROR(exists);
  std::optional<Watcher> watcher;
  if (options.follow) {
    ASSIGN_OR_RETURN(watcher, Watcher::Create(options.use_inotify));
  }
  const RunLocation root = RunLocation::Root(path, *options.files);
  return std::make_unique<TreeReader>(root, ReadContext{std::move(options), std::move(matcher)},
                                      std::move(watcher), cursor);
}

}  // namespace graphtap
