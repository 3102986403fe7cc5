#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graphtap/reader/log_reader.h"
#include "graphtap/reader/record_file.h"
#include "reader/records/byte_range.h"
#include "reader/runs/damage_tracker.h"
#include "reader/runs/final_size.h"
#include "reader/runs/read_history.h"

namespace graphtap {

// How far one file has been read. A visit opens the file, reads what is new and closes it again, so
// an idle file costs no descriptor and no buffer.
//
// Invariants:
// - The file is open in state kReading, and in no other.
// - Every byte before `offset_` has been delivered, skipped as damage, or left out on purpose.
// - `history_` sums up the records that were delivered, and ends at or before `offset_`. Whatever
//   lies between the two is damage that has been reported.
// - Except in state kUnseen, `info_` is what the file was like when it was last known to fit
//   `history_`. While it is still like that, no record is read again to be checked.
class FileTail {
 public:
  FileTail() = default;
  explicit FileTail(const proto::Cursor::File& saved);
  void Save(proto::Cursor::File& saved) const;

  // Starts a visit if the file may have something new. Notices go to `batch`, which names the file.
  absl::Status Visit(const std::string& path, const ReadOptions& options, size_t batch_bytes,
                     Batch& batch);
  bool is_visiting() const { return state_ == State::kReading; }

  // Fills `batch.records` during a visit. The visit ends at an error, or with the data that was
  // there when it began.
  absl::Status Read(const ReadOptions& options, Batch& batch);

  // Ends a visit early, and the next goes on from here. A compressed file stays open, because it
  // would have to be decoded from its start again.
  void Pause();

  // Skips to the end of the file, as if all of it had been read.
  void SkipAll(const FileInfo& info);

  // Reads only `ranges` of an unseen file, which are in order, and then goes on as if it had read
  // all the records of `whole`. A batch may run on past the end of a range.
  void ReadOnly(std::vector<ByteRange> ranges, ReadHistory whole, const FileInfo& info);

  // Takes over the position of a file that went away, if this is that file under a new name.
  void AdoptIfRenamed(const FileTail& gone, const std::string& path, FileSystem& files);

  // Takes over the position of another file, if this is a copy of it, even an unfinished one.
  void AdoptIfCopied(const FileTail& original, const std::string& path, FileSystem& files);

  // Notes the size that the file should keep for good.
  void Finalize(uint64_t bytes) { final_size_.Set(bytes); }
  bool is_finalized() const { return final_size_.bytes().has_value(); }

  // Whether reading has stopped at bad bytes, which may yet turn into records.
  bool is_in_doubt() const { return damage_.is_waiting(); }

  bool is_unseen() const { return state_ == State::kUnseen; }
  uint64_t offset() const { return offset_; }
  uint64_t identity() const { return info_.identity; }

  // Returns how many bytes the file is known to have held past offset(). A cut-off record at its
  // end does not count.
  uint64_t UnreadBytes() const;

 private:
  // A visit that finds the file changed leads from any state to kReading or kCutShort.
  enum class State : uint8_t {
    kUnseen,   // Only the file's name is known.
    kBehind,   // There may be more to read: a visit ended early, or the position came from a cursor
               // or another file. The next visit opens the file.
    kReading,  // A visit is under way. It ends in kCaughtUp, or early in kBehind.
    kCaughtUp,  // The last visit reached the end of the file, or bad bytes that are in doubt.
    kCutShort,  // The file holds only the start of what was read, as it does while it is copied
                // over. The position is kept, in case the rest comes back.
  };

  // What is left to do of ReadOnly().
  struct Shortcut {
    std::vector<ByteRange> ranges;  // The next is the last.
    ReadHistory whole;
    size_t batch_bytes = 0;  // Of the visit.
  };

  void FollowShortcut();
  bool NeedsVisit(const FileInfo& info, const ReadOptions& options) const;
  absl::StatusOr<ReadHistory::Match> CheckHistory(RecordFile& file, Batch& batch);
  OnDoubt ChooseOnDoubt(const ReadOptions& options);
  void FinishVisit(const EndOfData& end, const ReadOptions& options);
  void Close(State next);
  void Adopt(ReadHistory history, const FileInfo& info, State state);
  void ShrinkHistoryIfIdle(const ReadOptions& options);

  State state_ = State::kUnseen;
  std::unique_ptr<RecordFile> file_;
  uint64_t offset_ = 0;
  uint64_t truncated_bytes_ = 0;  // What followed `offset_` when a visit last reached the end.
  ReadHistory history_;
  FileInfo info_;
  std::unique_ptr<Shortcut> shortcut_;
  FinalSize final_size_;
  DamageTracker damage_;

  // Both times are on Clock::Elapsed().
  absl::Duration changed_at_;  // When a visit last found the file changed.
  absl::Duration reread_at_;   // When truncated bytes may be read again in an unchanged file.
};

}  // namespace graphtap
