// Reads the in-flight table that an earlier daemon left.
#pragma once

#include <map>
#include <string>
#include <vector>

#include <absl/strings/string_view.h>

#include "daemon/work/in_flight_layout.h"

namespace graphtap {

// How the last daemon with this config ended, and what it was doing then.
struct LastExit {
  struct Work {
    Activity activity;
    std::string job;
    std::string request_id;
  };

  bool was_unclean = false;
  int signal = 0;        // The fatal signal, if the daemon saw it come.
  bool is_exact = true;  // If false, `in_flight` is as it was up to a tenth of a second earlier.
  std::vector<Work> in_flight;

  // By job: for how many unclean exits in a row it is to blame, and the records that it lost.
  std::map<std::string, int> crash_counts;
  std::map<std::string, UnwrittenRecords> unwritten;
};

// `table` may be empty or damaged, which counts as a clean exit. `is_exact` says that it comes from
// the daemon's own memory, and not from the copy on the disk.
LastExit ReadLastExit(absl::string_view table, bool is_exact);

}  // namespace graphtap
