// Says which blocks of a file may hold a request id, a trace id or a header's value. It is a
// Golomb-coded set of the keys' hashes, with a block's number beside each, at about two bytes a
// key. It is cut into pages, so that a search reads only one of them.
//
// An id's key is its stem: its first few bytes, as many as it takes to tell the file's ids apart.
// So a prefix that is as long as a stem is found as quickly as a whole id. Ids that share their
// stem all the same get keys of their own.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <absl/strings/string_view.h>

#include "graphtap/base/file_system.h"
#include "graphtap/proto/segment_summary.pb.h"

namespace graphtap {

inline constexpr size_t kMaxSummaryBlocks = size_t{1} << 16;

uint64_t KeyOfTrace(absl::string_view trace_id);
uint64_t KeyOfHeader(absl::string_view name, absl::string_view value);

class KeyFilterBuilder {
 public:
  void AddId(absl::string_view id, size_t block);
  void AddKey(uint64_t key, size_t block);

  // Appends the pages to `out`, and describes them in `head`, which must have its blocks and its
  // file. Does neither if there were too many keys.
  void Finish(proto::SummaryHead& head, std::string& out);

 private:
  // In these hashes, the block's number takes the place of the lowest bits.
  struct Id {
    uint64_t stem = 0;
    uint64_t whole = 0;
  };

  void ChooseStemBytes();
  bool HasRoom();
  bool AddKeysOfIds();

  size_t stem_bytes_ = 0;                               // Zero until it has been chosen.
  std::vector<std::pair<std::string, size_t>> sample_;  // The ids and blocks until then.
  std::vector<Id> ids_;
  std::vector<uint64_t> keys_;
  bool has_overflowed_ = false;
};

// Each search marks, in `blocks`, every block that has the key and now and then another. It returns
// false if it cannot tell, because a page is damaged or for the reason given.
class KeyFilter {
 public:
  // The pages start at `offset` in `file`. Both pointers must outlive the filter.
  KeyFilter(const proto::SummaryHead* head, ReadableFile* file, uint64_t offset)
      : head_(*head), file_(*file), offset_(offset) {}

  bool FindKey(uint64_t key, std::vector<bool>& blocks) const;
  bool FindId(absl::string_view id, std::vector<bool>& blocks) const;
  bool FindPrefix(absl::string_view prefix, std::vector<bool>& blocks) const;  // Not a short one.

  bool IsIntact() const;

 private:
  std::optional<std::string> ReadPage(size_t page) const;

  const proto::SummaryHead& head_;
  ReadableFile& file_;
  const uint64_t offset_;
};

}  // namespace graphtap
