#include "graphtap/reader/batch.h"

#include <functional>

#include <absl/strings/str_cat.h>

namespace graphtap {

std::string Notice::ToString() const { return absl::StrCat(file, ": ", message); }

void Batch::Clear() {
  values.clear();
  notices.clear();
  totals.reset();
  strings.clear();
  records.records.clear();
  records.damage.reset();
  records.end.reset();
}

void CopyValue(const Value& value, Batch& batch) {
  const absl::string_view record = batch.strings.emplace_front(value.record);
  Value& copy = batch.values.emplace_back(value);
  for (absl::string_view* const view :
       {&copy.tag, &copy.text, &copy.node, &copy.stream, &copy.request_id, &copy.encoded}) {
    const bool is_inside = std::less_equal()(value.record.begin(), view->begin()) &&
                           std::less_equal()(view->end(), value.record.end());
    if (view->empty()) {
      *view = {};
    } else {
      *view = is_inside ? record.substr(view->data() - value.record.data(), view->size())
                        : batch.strings.emplace_front(*view);
    }
  }
  copy.record = record;
}

}  // namespace graphtap
