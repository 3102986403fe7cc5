#include "daemon/serving/batching.h"

#include "base/status.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

// 0 if the call cannot be batched.
int64_t RowsOf(const Call& call) {
  const auto rows = [](const Tensor& input) { return input.rank() > 0 ? input.dim(0) : 0; };
  const auto agrees = [&](const Tensor& input) { return rows(input) == rows(call.inputs[0]); };
  // With other shapes than it declares, even a sound model may mix its rows, as by broadcasting.
  return call.endpoint->is_batchable && std::ranges::all_of(call.inputs, agrees) &&
                 call.DescribeUndeclaredShapes().empty()
             ? rows(call.inputs[0])
             : 0;
}

bool HaveLikeRows(const Tensor& first, const Tensor& second) {
  return std::ranges::equal(std::span(first.shape()).subspan(1),
                            std::span(second.shape()).subspan(1));
}

int64_t TotalRows(const Calls& batch) {
  int64_t rows = 0;
  for (const auto& call : batch) rows += call->inputs[0].dim(0);
  return rows;
}

absl::StatusOr<Tensor> AllocateRows(const Tensor& like, int64_t rows) {
  Shape shape = like.shape();
  shape[0] = rows;
  return Tensor::Allocate(like.dtype(), std::move(shape));
}

}  // namespace

Calls TakeBatch(Calls& calls) {
  Calls batch;
  const Call& first = *calls[0];
  int64_t room = first.job->serving->max_batch_rows;
  for (std::unique_ptr<Call>& call : calls) {
    const int64_t rows = RowsOf(*call);
    const bool fits = rows > 0 && rows <= room && call->endpoint == first.endpoint &&
                      std::ranges::equal(call->inputs, first.inputs, HaveLikeRows);
    if (fits || batch.empty()) batch.push_back(std::move(call));
    if (!fits && call == nullptr) break;  // The first must go alone.
    if (fits) room -= rows;
  }
  std::erase(calls, nullptr);
  return batch;
}

absl::StatusOr<std::vector<Tensor>> JoinInputs(const Calls& batch) {
  std::vector<Tensor> joined(batch[0]->inputs.size());
  for (size_t i = 0; i < joined.size(); ++i) {
    ASSIGN_OR_RETURN(joined[i], AllocateRows(batch[0]->inputs[i], TotalRows(batch)));
    int64_t offset = 0;
    for (const auto& call : batch) {
      CopyElements(call->inputs[i], 0, joined[i], offset, call->inputs[i].size());
      offset += call->inputs[i].size();
    }
  }
  return joined;
}

absl::Status DealOutputs(std::span<const Tensor> outputs, const Calls& batch) {
  for (const Tensor& output : outputs) {
    if (output.rank() == 0 || output.dim(0) != TotalRows(batch))
      return InvalidArgument("an output does not have a row for each row of input");
    int64_t offset = 0;
    for (const auto& call : batch) {
      ASSIGN_OR_RETURN(Tensor share, AllocateRows(output, call->inputs[0].dim(0)));
      CopyElements(output, offset, share, 0, share.size());
      offset += share.size();
      call->outputs.push_back(std::move(share));
    }
  }
  return absl::OkStatus();
}

}  // namespace graphtap
