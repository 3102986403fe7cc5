#pragma once

#include <string>
#include <vector>

#include <absl/strings/string_view.h>

#include "base/name_table.h"

namespace graphtap {

// Gathers a step's messages for TensorBoard's Text tab, which keeps one value for a tag and step.
class TextMirror {
 public:
  // More text than this in one step is only in the typed records.
  static constexpr size_t kMaxBytes = size_t{1} << 20;

  // The tag is "KIND/NODE", or just the kind if there is no node.
  void Add(absl::string_view kind, absl::string_view node, absl::string_view text,
           absl::string_view end);

  // Returns a serialized Summary, valid until the next call, and starts afresh.
  absl::string_view Take();

 private:
  struct Entry {
    std::string valid_tag;
    std::string text;
    bool is_used = false;
    bool is_cut = false;
  };

  Entry& Find(absl::string_view kind, absl::string_view node);

  // Entries outlive the step, because the next one tends to have the same tags.
  NameTable<Entry> entries_;
  std::vector<size_t> used_;
  size_t bytes_ = 0;
  std::string scratch_;
  std::string summary_;
};

}  // namespace graphtap
