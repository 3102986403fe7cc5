#pragma once

#include <functional>

#include "base/name_table.h"
#include "graphtap/reader/value.h"

namespace graphtap {

// Decodes the summary values of one run. It remembers each tag's kind, because many writers name
// the plugin only on a tag's first value.
struct SummaryDecoder {
  // Fills in `value` from its `encoded`. Throws MalformedMessage if that is malformed.
  void Decode(Value& value);

  NameTable<Kind> kinds;

  // Whether the first values of the run may have been skipped. A tensor with no plugin then gets
  // its tag's kind from `find_first_kind`, or failing that, is judged by its type and shape.
  bool has_unread_past = false;
  std::function<std::optional<Kind>(absl::string_view tag)> find_first_kind;
};

}  // namespace graphtap
