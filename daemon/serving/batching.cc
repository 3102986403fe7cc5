#include "daemon/serving/batching.h"

#include "base/status.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

// Returns 0 if the request cannot be batched.
int64_t RowsOf(const Request& request) {
  const auto rows = [](const Tensor& input) { return input.rank() > 0 ? input.dim(0) : 0; };
  const auto agrees = [&](const Tensor& input) { return rows(input) == rows(request.inputs[0]); };
  if (!request.endpoint->is_batchable || !std::ranges::all_of(request.inputs, agrees)) return 0;
  // Given other shapes than it declares, even a sound model may mix its rows, as by broadcasting.
  if (!request.DescribeUndeclaredShapes().empty()) return 0;
  return rows(request.inputs[0]);
}

bool HaveLikeRows(const Tensor& first, const Tensor& second) {
  return std::ranges::equal(std::span(first.shape()).subspan(1),
                            std::span(second.shape()).subspan(1));
}

int64_t TotalRows(const Requests& batch) {
  int64_t rows = 0;
  for (const auto& request : batch) rows += request->inputs[0].dim(0);
  return rows;
}

absl::StatusOr<Tensor> AllocateRows(const Tensor& like, int64_t rows) {
  Shape shape = like.shape();
  shape[0] = rows;
  return Tensor::Allocate(like.dtype(), std::move(shape));
}

}  // namespace

Requests TakeBatch(Requests& requests) {
  Requests batch;
  const Request& first = *requests[0];
  int64_t room = first.job->serving->max_batch_rows;
  for (std::unique_ptr<Request>& request : requests) {
    const int64_t rows = RowsOf(*request);
    const bool fits = rows > 0 && rows <= room && request->endpoint == first.endpoint &&
                      std::ranges::equal(request->inputs, first.inputs, HaveLikeRows);
    if (fits) {
      room -= rows;
      batch.push_back(std::move(request));
    } else if (batch.empty()) {  // The first request cannot be batched, so it goes alone.
      batch.push_back(std::move(request));
      break;
    }
  }
  std::erase(requests, nullptr);
  return batch;
}

absl::StatusOr<std::vector<Tensor>> JoinInputs(const Requests& batch) {
  std::vector<Tensor> joined(batch[0]->inputs.size());
  for (size_t i = 0; i < joined.size(); ++i) {
    ASSIGN_OR_RETURN(joined[i], AllocateRows(batch[0]->inputs[i], TotalRows(batch)));
    int64_t offset = 0;
    for (const auto& request : batch) {
      CopyElements(request->inputs[i], 0, joined[i], offset, request->inputs[i].size());
      offset += request->inputs[i].size();
    }
  }
  return joined;
}

absl::Status SplitOutputs(std::span<const Tensor> outputs, const Requests& batch) {
  for (const Tensor& output : outputs) {
    if (output.rank() == 0 || output.dim(0) != TotalRows(batch))
      return InvalidArgument("an output does not have a row for each row of input");
    int64_t offset = 0;
    for (const auto& request : batch) {
      ASSIGN_OR_RETURN(Tensor share, AllocateRows(output, request->inputs[0].dim(0)));
      CopyElements(output, offset, share, 0, share.size());
      offset += share.size();
      request->outputs.push_back(std::move(share));
    }
  }
  return absl::OkStatus();
}

}  // namespace graphtap
