// What the dashboard keeps of a log: a bounded outline of each series, counts, and where in the
// files to look for anything finer.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <memory>

#include "base/name_table.h"
#include "dashboard/latencies.h"
#include "dashboard/outline.h"
#include "graphtap/reader/queries.h"

namespace graphtap {

// An assertion, a NaN, a step's error, or a request that the server failed.
bool IsFailure(const Value& value);

// What the live log shows.
bool IsMessage(Kind kind);

// Blocks say in one word what they may hold. Tags share bits.
uint64_t BitOf(Kind kind);
uint64_t BitOfTag(size_t series_index);
inline constexpr uint64_t kFailureBit = uint64_t{1} << 15;

// Adjacent records of one file.
struct Block {
  std::shared_ptr<const std::string> file;  // As Batch::file.
  uint64_t begin = 0;
  uint64_t end = 0;
  std::array<Interval, 2> extent;  // By Axis.
  uint64_t contents = 0;
};

struct Series {
  Kind kind = Kind::kOther;
  bool is_float32 = true;
  uint64_t count = 0;
  std::array<Interval, 2> extent;
  std::array<Outline, 2> outlines;  // Empty for messages, which are not charted.
  int64_t last_step = 0;
  double last_wall_time = 0;
  Number last_value;
  uint64_t version = 0;  // The index's, when it last changed.
};

struct RecordCounts {
  void Add(const Value& value);

  uint64_t values = 0;
  uint64_t prints = 0;
  uint64_t asserts = 0;
  uint64_t numerics = 0;
  uint64_t errors = 0;
  uint64_t dropped = 0;
  std::map<int, uint64_t> requests;  // By HTTP status.
  Latencies queue_times;
  Latencies run_times;
};

struct RunIndex {
  NameTable<Series> series;
  Series failures;
  std::vector<Block> blocks;  // In the order in which they were read.
  std::array<Interval, 2> extent;
  uint64_t version = 0;

  RecordCounts total;
  uint64_t damaged_bytes = 0;

  // As last listed.
  uint64_t files = 0;
  uint64_t disk_bytes = 0;
};

// Not thread-safe.
struct LogIndex {
  static constexpr size_t kMaxSeries = 100'000;

  void Add(const Batch& batch);

  // Takes the files' sizes, and forgets the oldest segments once retention has deleted them.
  // Returns false if other files have gone, whose points cannot be told from the rest.
  bool Reconcile(const LogListing& listing);

  std::map<std::string, RunIndex> runs;
  uint64_t version = 0;  // Rises with each change.

  std::deque<Notice> notices;  // The last few.
  uint64_t series_count = 0;
  uint64_t values_left_out = 0;  // Of tags past kMaxSeries.
  uint64_t read_bytes = 0;
  uint64_t listed_bytes = 0;

 private:
  void AddValue(const Value& value, RunIndex& run, Block& block);
  void AddPoint(const Value& value, int64_t micros, bool is_charted, Series& series);
  void AddBlock(Block block, const std::string& file, RunIndex& run);
  void AddNotice(const Notice& notice, const std::string& run);
  void KeepWithinBudget();

  size_t cells_ = 0;
  size_t max_cells_in_an_outline_ = 2048;
  size_t new_blocks_ = 0;
  uint64_t block_bytes_ = uint64_t{128} << 10;
};

}  // namespace graphtap
