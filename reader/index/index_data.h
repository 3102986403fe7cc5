// What a LogIndex holds, and how it is kept up to date.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>

#include "base/name_table.h"
#include "graphtap/reader/log_index.h"
#include "graphtap/reader/tag_stats.h"
#include "reader/index/outline.h"

namespace graphtap {

inline constexpr std::array kAxes = {Axis::kStep, Axis::kTime};

inline constexpr size_t kMaxOutlineCells = 2047;
inline constexpr size_t kMaxIndexedTagBytes = 1024;

// The bits of Block::contents. Kinds have the lowest, and tags share the highest 48.
inline constexpr uint64_t kFailureBit = uint64_t{1} << 15;
inline uint64_t BitOfKind(Kind kind) { return uint64_t{1} << static_cast<int>(kind); }
inline constexpr size_t kTagBits = 48;
inline uint64_t BitOfTag(size_t series_index) {
  return kFailureBit << (1 + series_index % kTagBits);
}

// Adjacent records of one file.
struct Block {
  std::shared_ptr<const std::string> file;  // As Batch::file.
  uint64_t begin = 0;
  uint64_t end = 0;
  AxisRanges extent;
  uint64_t contents = 0;  // The block has no value whose bit is clear here.
};

// The values of one tag in one run, or the run's failures.
struct Series {
  Outline& outline(Axis axis) { return outlines[static_cast<size_t>(axis)]; }
  const Outline& outline(Axis axis) const { return outlines[static_cast<size_t>(axis)]; }

  TagSummary summary;  // Without its names.
  bool is_float32 = true;
  bool is_rising = true;            // No value repeats a step, or goes back to an earlier one.
  AxisRange steps_in_turn;          // Of the values that can tell, which are those not out of turn.
  std::array<Outline, 2> outlines;  // Empty for messages, which are not charted.
  uint64_t version = 0;             // The index's version when the series last changed.
};

// What an index would hold of one file. Its summary has this.
struct FileDetail {
  struct Tag {
    std::string name;
    TagStats stats;
    Series series;
  };

  std::vector<Tag> tags;  // In the order of their first values.
  Series failures;
  std::vector<Block> blocks;  // They name no file, and their tags' bits go by `tags`.
};

// What a run had counted when one of its files began. Once retention has deleted the files before
// that one, this is what to take off.
struct CountsBefore {
  RunSummary run;
  std::vector<uint64_t> by_series;
};

struct RunIndex {
  RunSummary summary;  // Without its name, and the counts of tags and failures.
  NameTable<Series> series;
  Series failures;
  std::map<std::string, CountsBefore> counts_before;  // By Batch::file.
  std::vector<Block> blocks;                          // In the order in which they were read.
  uint64_t version = 0;  // The index's version when the run last changed.
};

struct IndexData {
  // These do the work of LogIndex's functions of the same names.
  void Add(const Batch& batch);
  bool Reconcile(const LogListing& listing);

  std::map<std::string, RunIndex> runs;
  IndexStatus status;

 private:
  void NoteCountsBefore(const std::string& file, RunIndex& run);
  void AddTotals(const FileTotals& totals, const std::string& file, RunIndex& run);
  std::optional<size_t> FindSeries(absl::string_view tag, Kind kind, RunIndex& run);
  void MergeSeries(const Series& later, Series& series);
  void LimitCells(Outline& outline);
  void AddValue(const Value& value, RunIndex& run, Block& block);
  void AddPoint(const Value& value, int64_t micros, bool is_charted, Series& series);
  void AddBlock(Block block, const std::string& file, RunIndex& run);
  void AddNotice(const Notice& notice, const std::string& run);
  void KeepWithinBudget();

  size_t series_count_ = 0;
  size_t noted_counts_ = 0;
  size_t cell_count_ = 0;
  size_t max_cells_in_an_outline_ = kMaxOutlineCells + 1;
  size_t new_blocks_ = 0;  // Since KeepWithinBudget() last counted them all.
  uint64_t max_block_bytes_ = uint64_t{128} << 10;
};

}  // namespace graphtap
