#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "daemon/data/feature_columns.h"
#include "daemon/data/row_reader.h"

namespace graphtap {

// What one step is fed.
struct FeedBatch {
  std::vector<Tensor> feeds;
  InputAdvance advance;  // To just after its last row.
};

// Gathers rows into batches, and runs the feature columns on them. Not thread-safe.
class Batcher {
 public:
  struct Hooks {
    // Told "FILE:LINE: problem" in the first epoch, and "" in later ones.
    std::function<void(const std::string&)> on_bad_row;

    // Waits that long, unless it is time to stop. Returns whether to go on.
    std::function<bool(absl::Duration)> pause;
  };

  // Both pointers must outlive the batcher.
  Batcher(const InfeedConfig* config, const FeatureColumns* columns, InputPosition start,
          Hooks hooks);

  // Nothing at the end of the input, or once `pause` says to stop.
  absl::StatusOr<std::optional<FeedBatch>> Next();

 private:
  absl::StatusOr<bool> Fill();
  absl::Status Add(Row& row);
  absl::StatusOr<Tensor> Stack(size_t field) const;
  std::string DescribeShapes(const std::vector<Tensor>& cells) const;

  const InfeedConfig& config_;
  const FeatureColumns& columns_;
  const Hooks hooks_;
  RowReader reader_;
  std::vector<std::vector<Tensor>> rows_;
  std::vector<Tensor> first_row_;  // It sets the signature.
  bool is_epoch_empty_;            // It was read from its start, and has given no batch so far.
};

}  // namespace graphtap
