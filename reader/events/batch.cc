#include "graphtap/reader/batch.h"

#include <absl/strings/str_cat.h>

namespace graphtap {

std::string Notice::ToString() const { return absl::StrCat(file, ": ", message); }

void Batch::Clear() {
  values.clear();
  notices.clear();
  strings.clear();
  records.records.clear();
  records.damage.reset();
  records.end.reset();
}

}  // namespace graphtap
