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
  InputAdvance advance;  // This moves the input position past the batch's last row.
};

// Gathers rows into batches, and runs the feature columns on them. Not thread-safe.
class Batcher {
 public:
  struct Hooks {
    // Called for each bad row, with "FILE:LINE: problem" in the first epoch and "" in later ones.
    std::function<void(const std::string&)> on_bad_row;

    // Waits that long, unless it is time to stop. Returns whether to go on.
    std::function<bool(absl::Duration)> pause;
  };

  // Both pointers must outlive the batcher.
  Batcher(const InfeedConfig* config, const FeatureColumns* columns, InputPosition start,
          Hooks hooks);

  // Returns nothing at the end of the input, or once `pause` says to stop.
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
  std::vector<Tensor> first_row_;  // Every later row must have the shapes of this one.
  bool is_epoch_empty_;            // This epoch was read from its start, and has given no batch.
};

}  // namespace graphtap
