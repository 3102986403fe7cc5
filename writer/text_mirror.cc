#include "writer/text_mirror.h"

#include <absl/strings/strip.h>

#include "base/text.h"
#include "writer/event_encoding.h"

namespace graphtap {
namespace {

constexpr size_t kMaxKeptEntries = 65536;
constexpr size_t kMaxKeptTextBytes = 1024;

// Markdown shows indented lines verbatim. It treats a lone CR as a line break too.
void Indent(absl::string_view text, std::string& out) {
  constexpr absl::string_view kIndent = "    ";
  out.assign(kIndent.data(), kIndent.size());
  size_t start = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\n' || (text[i] == '\r' && text.substr(i, 2) != "\r\n")) {
      out.append(&text[start], i + 1 - start).append(kIndent.data(), kIndent.size());
      start = i + 1;
    }
  }
  out.append(text.data() + start, text.size() - start);
}

}  // namespace

void TextMirror::Add(absl::string_view kind, absl::string_view node, absl::string_view text,
                     absl::string_view end) {
  Entry& entry = Find(kind, node);
  for (absl::string_view part : {text, end}) {
    entry.is_cut |= part.size() > kMaxBytes - bytes_;
    part = part.substr(0, kMaxBytes - bytes_);
    entry.text.append(part.data(), part.size());
    bytes_ += part.size();
  }
}

TextMirror::Entry& TextMirror::Find(absl::string_view kind, absl::string_view node) {
  scratch_.assign(kind.data(), kind.size());
  if (!node.empty()) scratch_.append(1, '/').append(node.data(), node.size());
  const size_t index = entries_.Find(scratch_);
  Entry& entry = entries_.entries()[index].value;
  if (entry.valid_tag.empty()) entry.valid_tag = ToValidUtf8(scratch_);
  if (!entry.is_used) used_.push_back(index);
  entry.is_used = true;
  return entry;
}

absl::string_view TextMirror::Take() {
  summary_.clear();
  for (const size_t index : used_) {
    Entry& entry = entries_.entries()[index].value;
    if (entry.is_cut) entry.text += "\n[cut here; graphtap cat shows all of it]";
    if (!IsValidUtf8(entry.text)) entry.text = ToValidUtf8(entry.text);
    Indent(absl::StripSuffix(entry.text, "\n"), scratch_);
    AppendTextValue(entry.valid_tag, scratch_, summary_);
    entry.text.clear();
    if (entry.text.capacity() > kMaxKeptTextBytes) entry.text.shrink_to_fit();
    entry.is_used = false;
    entry.is_cut = false;
  }
  used_.clear();
  bytes_ = 0;
  if (entries_.entries().size() > kMaxKeptEntries) entries_ = {};
  return summary_;
}

}  // namespace graphtap
