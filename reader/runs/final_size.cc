#include "reader/runs/final_size.h"

#include <algorithm>

#include <absl/strings/str_cat.h>

namespace graphtap {

FinalSize::FinalSize(const proto::Cursor::File& saved)
    : change_was_reported_(saved.change_was_reported()) {
  if (saved.has_finalized_bytes()) bytes_ = saved.finalized_bytes();
}

void FinalSize::Save(proto::Cursor::File& saved) const {
  if (bytes_) saved.set_finalized_bytes(*bytes_);
  saved.set_change_was_reported(change_was_reported_);
}

void FinalSize::Check(uint64_t size, Batch& batch) {
  if (!bytes_ || size == *bytes_ || change_was_reported_) return;
  change_was_reported_ = true;
  const auto [low, high] = std::minmax(size, *bytes_);
  batch.notices.push_back(
      {Notice::Type::kChanged, batch.file, low, high - low,
       absl::StrCat("was finalized at ", *bytes_, " bytes, and now has ", size)});
}

}  // namespace graphtap
