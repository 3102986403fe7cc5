#include "store/shared_file.h"

#include <algorithm>
#include <cstdlib>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "graphtap/base/file_system.h"

namespace graphtap {
namespace {

// `header` is what stands between the brackets: NAME, or "profile" or "services" and NAME.
SharedSection& SectionOf(absl::string_view header, SharedFile& file) {
  const std::pair<absl::string_view, absl::string_view> words =
      absl::StrSplit(header, absl::MaxSplits(absl::ByAnyChar(" \t"), 1));
  const std::string name =
      absl::StrReplaceAll(absl::StripAsciiWhitespace(words.second), {{"\"", ""}, {"'", ""}});
  if (!name.empty() && words.first == "services") return file.services[name];
  return file.profiles[!name.empty() && words.first == "profile" ? name : std::string(header)];
}

absl::string_view WithoutComment(absl::string_view value) {
  for (const char* const mark : {" #", " ;", "\t#", "\t;"})
    value = value.substr(0, value.find(mark));
  return value;
}

absl::Status ParseSections(absl::string_view text, SharedFile& file) {
  SharedSection* section = nullptr;
  std::string parent;  // The last key, if it had no value.
  size_t parent_indent = 0;
  int number = 0;
  const std::string lines = absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
  for (const absl::string_view raw : absl::StrSplit(lines, '\n')) {
    ++number;
    const absl::string_view line = absl::StripAsciiWhitespace(raw);
    if (line.empty() || line[0] == '#' || line[0] == ';') continue;
    if (line[0] == '[' && absl::StrContains(line, ']')) {
      section = &SectionOf(absl::StripAsciiWhitespace(line.substr(1, line.find(']') - 1)), file);
      parent.clear();
      continue;
    }
    const size_t separator = line.find_first_of("=:");
    const std::string key =
        absl::AsciiStrToLower(absl::StripAsciiWhitespace(line.substr(0, separator)));
    if (section == nullptr || separator == absl::string_view::npos || key.empty() ||
        !std::ranges::all_of(key, absl::ascii_isgraph)) {
      return InvalidArgument("line ", number, " is not KEY = VALUE under a [section]");
    }
    absl::string_view value = line.substr(separator + 1);
    value = absl::StripAsciiWhitespace(key == "credential_process" ? value : WithoutComment(value));
    const size_t indent = line.data() - raw.data();
    if (!parent.empty() && indent > parent_indent) {
      (*section)[absl::StrCat(parent, ".", key)] = std::string(value);
      continue;
    }
    parent = value.empty() ? key : "";
    parent_indent = indent;
    (*section)[key] = std::string(value);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<SharedFile> SharedFile::Read(const char* variable, absl::string_view name) {
  const std::string named = ReadVariable(variable);
  SharedFile file{named.empty() ? absl::StrCat("~/.aws/", name) : named};
  if (absl::StartsWith(file.path, "~/")) file.path.replace(0, 1, ReadVariable("HOME"));
  if (file.path == "/dev/null") return file;  // The usual way to say that there is none.
  // A service is often kept out of the home directory, and then cannot tell whether it has a file.
  const absl::Status found = LocalFileSystem().Stat(file.path).status();
  file.is_named_and_missing = !named.empty() && absl::IsNotFound(found);
  if (file.is_named_and_missing || (named.empty() && !found.ok())) return file;

  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(file.path, kMiB));
  RETURN_IF_ERROR(Within(file.path, ParseSections(text, file)));
  return file;
}

std::string ReadVariable(const char* name) {
  return std::string(absl::StripAsciiWhitespace(absl::NullSafeStringView(std::getenv(name))));
}

}  // namespace graphtap
