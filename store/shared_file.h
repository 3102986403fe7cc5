// AWS's shared config and credentials files.
#pragma once

#include <map>
#include <string>

#include <absl/status/statusor.h>

namespace graphtap {

// Keys are in lower case. One that is indented under a line such as "s3 =" is "s3.KEY".
using SharedSection = std::map<std::string, std::string>;

struct SharedFile {
  // Reads the file that `variable` names, or else ~/.aws/NAME. No error quotes the file, which may
  // hold secrets.
  static absl::StatusOr<SharedFile> Read(const char* variable, absl::string_view name);

  std::string path;
  bool is_named_and_missing = false;
  std::map<std::string, SharedSection> profiles;
  std::map<std::string, SharedSection> services;
};

// Returns an environment variable without the spaces around it, or "" if it is not set.
std::string ReadVariable(const char* name);

}  // namespace graphtap
