#pragma once

#include <functional>
#include <memory>
#include <string>

#include <absl/status/statusor.h>

#include "graphtap/base/clock.h"
#include "graphtap/base/file_system.h"
#include "graphtap/reader/batch.h"
#include "graphtap/reader/filter.h"

namespace graphtap {

// Where a reader looks for the summaries that let it skip what cannot pass its filter.
struct SummaryPlaces {
  bool is_enabled = true;
  std::string cache;  // A directory for those that are not beside their files, or "" for none.
};

// Returns where the environment says that summaries are: see docs/summaries.md.
SummaryPlaces FindSummaryPlaces();

// A file whose totals a reader could give in place of its values.
struct TotalsOffer {
  const std::string& file;  // As Batch::file.
  uint64_t record_bytes = 0;
  bool suits_charts = false;  // Its outlines are fine enough for a chart of its whole run.
};

struct ReadOptions {
  Filter filter;

  // Keep up with the files as they change. The path need not exist yet.
  bool follow = false;

  // From LogReader::Cursor() or CursorFile::Load(). Empty means the start.
  std::string cursor;

  // A follower polls as well, because inotify misses writes from other machines.
  bool use_inotify = true;

  // How long a follower lets bad bytes in a live file turn good before it calls them damage.
  absl::Duration patience = absl::Seconds(2);

  // Both must outlive the reader.
  FileSystem* files = &LocalFileSystem();
  const Clock* clock = &SystemClock();

  SummaryPlaces summaries;

  // If this returns true, the file comes as one batch with `totals` and no values. The totals are
  // of every tag and kind. They are offered only if nothing else in the filter divides the file.
  std::function<bool(const TotalsOffer&)> takes_totals;
};

// Reads a file, or every file with "tfevents" in its name under a directory: runs in name order,
// and each run's files in name order. It has no thread, logs nothing, and keeps at most one file
// open. Not thread-safe.
class LogReader {
 public:
  // Fails with NOT_FOUND if the path is missing, unless the reader follows.
  static absl::StatusOr<std::unique_ptr<LogReader>> Open(const std::string& path,
                                                         ReadOptions options = {});
  virtual ~LogReader() = default;

  // Does a bounded amount of reading, and never waits for data. The batch may come back empty.
  // Returns false when there is nothing more for now.
  virtual bool Next(Batch& batch) = 0;

  // For a follower: once Next() has returned false, wait until this is readable.
  virtual int descriptor() const = 0;

  // Returns the position after the last batch. It has an entry for every file, so to save it after
  // each batch, use a CursorFile.
  virtual std::string Cursor() const = 0;

  // Returns what changed since the last call. Appended to the Cursor() of that moment, it brings
  // that up to date. Empty if nothing changed.
  virtual std::string TakeCursorUpdate() = 0;
};

}  // namespace graphtap
