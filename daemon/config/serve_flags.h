#pragma once

#include <map>

#include "daemon/config/config_draft.h"
#include "daemon/config/tensorflow_serving_flags.h"

namespace graphtap {

// The flags that stand in for a config file. One that was not given is empty.
struct ServeFlags {
  // Reads the files and directories that they name, as those are now.
  absl::Status Translate(ConfigDraft& draft) const;

  std::vector<std::pair<std::string, std::string>> models;  // Name and path.
  std::vector<std::string> repositories;
  std::optional<TensorFlowServingFlags> tensorflow_serving;

  std::string logdir;
  std::optional<std::string> listen;  // If this is set and empty, there is no HTTP.
  std::optional<std::string> grpc_listen;
  std::string token_file;
  std::string auth;
  std::string dashboard_token_file;
  std::string certificate_file;
  std::string key_file;
  std::string client_ca_file;
  std::map<std::string, std::string> retention;  // By key.
  bool archive_when_full = false;

  // These are for every job.
  std::map<std::string, std::string> job_texts;               // By key.
  std::map<std::string, std::vector<std::string>> job_lists;  // By key.
  std::optional<double> sample_requests;
  bool black_box = false;
  std::vector<std::string> taps;
  std::map<std::string, std::string> tap_texts;  // By key. Each applies to all the taps.
  int64_t tap_every = 1;
  bool tap_fails = false;
};

}  // namespace graphtap
