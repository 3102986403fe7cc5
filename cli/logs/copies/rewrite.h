#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cli/logs/log_files.h"
#include "cli/logs/reporter.h"

namespace re2 {
class RE2;
}

namespace graphtap {

// Renames runs or tags by rules. The first rule whose expression matches the whole name applies.
class Renamer {
 public:
  // Adds a rule "OLD=NEW". OLD is a regular expression, and NEW may hold \1 for its first group.
  absl::Status AddRule(const std::string& rule);

  std::string Apply(absl::string_view name) const;

 private:
  struct Rule {
    std::shared_ptr<const re2::RE2> from;
    std::string to;
  };
  std::vector<Rule> rules_;
};

struct RewriteSpec {
  std::vector<std::string> paths;
  std::string directory;
  ReadOptions read = LogReadOptions();
  Renamer runs;
  Renamer tags;
  std::string merged_run;  // If not empty, every run's new name.
  int64_t every = 1;       // Keeps each tag's first value, and then every Nth. Failures all stay.
  Filter
      dropped;  // Its ids, trace ids and headers say which requests to leave out of the one path.
};

struct RewriteTotals {
  uint64_t runs = 0;
  uint64_t values = 0;
  uint64_t dropped_values = 0;
};

// Writes new runs into `spec.directory`. Runs that get the same name are merged by time.
absl::StatusOr<RewriteTotals> RewriteLogs(const RewriteSpec& spec, Reporter& reporter);

}  // namespace graphtap
