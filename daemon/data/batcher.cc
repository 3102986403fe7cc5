#include "daemon/data/batcher.h"

#include "base/status.h"
#include "runtime/tensor/copy.h"

namespace graphtap {

constexpr absl::Duration kFollowPeriod = absl::Milliseconds(50);

Batcher::Batcher(const InfeedConfig* config, const FeatureColumns* columns, InputPosition start,
                 Hooks hooks)
    : config_(*config),
      columns_(*columns),
      hooks_(std::move(hooks)),
      reader_(config, columns->fields(), std::move(start)),
      is_epoch_empty_(reader_.position().files.empty()) {}

std::string Batcher::DescribeShapes(const std::vector<Tensor>& cells) const {
  std::string text;
  for (size_t i = 0; i < cells.size(); ++i)
    absl::StrAppend(&text, i > 0 ? ", " : "", columns_.fields()[i].name, " ",
                    ShapeText(cells[i].shape()));
  return "{" + text + "}";
}

absl::Status Batcher::Add(Row& row) {
  if (!row.problem.empty()) {
    const std::string text = absl::StrCat(reader_.Where(row), ": ", row.problem);
    hooks_.on_bad_row(reader_.position().epoch == 0 || !config_.skip_bad_rows ? text : "");
    if (config_.skip_bad_rows) return absl::OkStatus();
    return InvalidArgument(text, R"( (bad_rows = "skip" would go on))");
  }
  if (first_row_.empty()) first_row_ = row.cells;
  if (!std::ranges::equal(row.cells, first_row_, {}, &Tensor::shape, &Tensor::shape)) {
    return InvalidArgument(
        reader_.Where(row), ": the batch does not match the first one: its rows had ",
        DescribeShapes(first_row_), ", and this has ", DescribeShapes(row.cells));
  }
  rows_.push_back(std::move(row.cells));
  return absl::OkStatus();
}

// Reads rows into `rows_`, and returns whether they make a batch.
absl::StatusOr<bool> Batcher::Fill() {
  rows_.clear();
  for (Row row; std::ssize(rows_) < config_.batch_size;) {
    ASSIGN_OR_RETURN(const RowReader::Outcome outcome, reader_.Next(row));
    const bool must_wait = outcome == RowReader::Outcome::kNotYet;
    if (outcome == RowReader::Outcome::kEnd ||
        !hooks_.pause(must_wait ? kFollowPeriod : absl::ZeroDuration()))
      return false;
    if (outcome == RowReader::Outcome::kRow) RETURN_IF_ERROR(Add(row));
    if (outcome != RowReader::Outcome::kEndOfEpoch) continue;

    const bool was_empty = is_epoch_empty_;
    is_epoch_empty_ = true;
    if (!rows_.empty() && !config_.drop_remainder) return true;
    if (was_empty)
      return InvalidArgument("the input has ", rows_.size(), " good rows, which make no batch");
    rows_.clear();
  }
  is_epoch_empty_ = false;
  return true;
}

absl::StatusOr<Tensor> Batcher::Stack(size_t field) const {
  const Tensor& first = rows_[0][field];
  Shape shape = first.shape();
  shape.insert(shape.begin(), std::ssize(rows_));
  ASSIGN_OR_RETURN(Tensor stacked, Tensor::Allocate(first.dtype(), std::move(shape)));
  for (int64_t i = 0; i < std::ssize(rows_); ++i)
    CopyElements(rows_[i][field], 0, stacked, i * first.size(), first.size());
  return stacked;
}

absl::StatusOr<std::optional<FeedBatch>> Batcher::Next() {
  ASSIGN_OR_RETURN(const bool is_batch, Fill());
  if (!is_batch) return std::nullopt;
  std::vector<Tensor> fields(first_row_.size());
  for (size_t i = 0; i < fields.size(); ++i) {
    ASSIGN_OR_RETURN(fields[i], Stack(i));
  }
  ASSIGN_OR_RETURN(std::vector<Tensor> feeds, columns_.Apply(fields));
  return FeedBatch{std::move(feeds), reader_.TakeAdvance()};
}

}  // namespace graphtap
