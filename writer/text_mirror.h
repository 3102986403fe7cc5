#pragma once

#include <string>
#include <vector>

#include <absl/strings/string_view.h>

#include "base/name_table.h"

namespace graphtap {

// Gathers a step's messages for TensorBoard's Text tab, which keeps one value for a tag and step.
class TextMirror {
 public:
  // A step's text is cut off at this size. The typed records still have all of it.
  static constexpr size_t kMaxBytes = size_t{1} << 20;

  // Appends `text` and `end` under the tag "KIND/NODE", or under just the kind if there is no node.
  void Add(absl::string_view kind, absl::string_view node, absl::string_view text,
           absl::string_view end);

  // Returns the texts as a serialized Summary, and clears them. The result is valid until the next
  // call, and is empty if nothing was added.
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
  std::vector<size_t> used_;  // The indices of the entries that this step has added to.
  size_t bytes_ = 0;
  std::string scratch_;
  std::string summary_;
};

}  // namespace graphtap
