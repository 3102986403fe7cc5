// The ops with which a graph saves and restores its variables.

#include <filesystem>

#include "base/status.h"
#include "runtime/checkpoint/bundle_reader.h"
#include "runtime/checkpoint/bundle_writer.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/file_access.h"
#include "runtime/kernels/indices.h"

namespace graphtap {
namespace {

constexpr int kFirstTensor = 3;  // The prefix, the names and the slices come first.

absl::StatusOr<std::string> ReadPrefix(const Tensor& tensor) {
  if (tensor.size() == 1) return tensor.values<std::string>()[0];
  return InvalidArgument("Input prefix should have a single element, got ", tensor.size(),
                         " instead.");
}

// Returns the names and slices of `count` tensors.
absl::StatusOr<std::vector<SavedTensor>> ReadRequests(const KernelContext& context, size_t count) {
  RETURN_IF_ERROR(CheckRank(context.input(1), 1, "tensor_names"));
  RETURN_IF_ERROR(CheckRank(context.input(2), 1, "shape_and_slices"));
  const auto names = context.input(1).values<std::string>();
  const auto slices = context.input(2).values<std::string>();
  if (names.size() != count || slices.size() != count) {
    return InvalidArgument("Got ", names.size(), " tensor names and ", slices.size(),
                           " slices, but ", count, " tensors.");
  }
  std::vector<SavedTensor> requests(count);
  for (size_t i = 0; i < count; ++i) {
    requests[i].name = names[i];
    if (slices[i].empty()) continue;
    ASSIGN_OR_RETURN(requests[i].slice, Slice::Parse(slices[i]));
  }
  return requests;
}

absl::Status Save(KernelContext& context, const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const std::string prefix, ReadPrefix(context.input(0)));
  ASSIGN_OR_RETURN(auto tensors, ReadRequests(context, context.input_count() - kFirstTensor));
  RETURN_IF_ERROR(CheckMayWrite(IndexPath(prefix), setup.options));
  for (int i = 0; i < std::ssize(tensors); ++i) tensors[i].tensor = context.input(kFirstTensor + i);
  return WriteBundle(LocalFileSystem(), prefix, tensors);
}

absl::Status Restore(KernelContext& context, const KernelSetup& setup) {
  const std::vector<OutputType>& outputs = setup.node.outputs;
  ASSIGN_OR_RETURN(const std::string prefix, ReadPrefix(context.input(0)));
  ASSIGN_OR_RETURN(const auto requests, ReadRequests(context, outputs.size()));
  RETURN_IF_ERROR(CheckMayRead(IndexPath(prefix), setup.options));
  ASSIGN_OR_RETURN(BundleReader reader, BundleReader::Open(LocalFileSystem(), prefix));
  for (int i = 0; i < std::ssize(requests); ++i) {
    RETURN_IF_ERROR(context.CheckNotStopped());
    ASSIGN_OR_RETURN(Tensor tensor, reader.Read(requests[i].name, requests[i].slice));
    if (tensor.dtype() != outputs[i].dtype) {
      return InvalidArgument("tensor_name = ", requests[i].name, "; expected dtype ",
                             DTypeName(outputs[i].dtype), " does not equal original dtype ",
                             DTypeName(tensor.dtype()));
    }
    context.set_output(i, std::move(tensor));
  }
  return absl::OkStatus();
}

absl::Status Merge(KernelContext& context, const KernelSetup& setup) {
  RETURN_IF_ERROR(CheckRank(context.input(0), 1, "checkpoint_prefixes"));
  RETURN_IF_ERROR(CheckRank(context.input(1), 0, "destination_prefix"));
  const std::string& prefix = context.input(1).values<std::string>()[0];
  RETURN_IF_ERROR(CheckMayWrite(IndexPath(prefix), setup.options));
  std::vector<std::string> sources;
  for (const std::string& source : context.input(0).values<std::string>()) {
    RETURN_IF_ERROR(CheckMayWrite(IndexPath(source), setup.options));
    if (LocalFileSystem().Stat(IndexPath(source)).ok()) {
      sources.push_back(source);
    } else if (!setup.node.Get<bool>("allow_missing_files")) {
      return InvalidArgument("allow_missing_files was set to false and ", source,
                             " did not exist.");
    }
  }
  if (sources.empty()) return InvalidArgument("At least one prefix checkpoint file must exist");
  RETURN_IF_ERROR(MergeBundles(LocalFileSystem(), sources, prefix));
  if (!setup.node.Get<bool>("delete_old_dirs")) return absl::OkStatus();
  for (const std::string& source : sources) {
    std::error_code not_empty;  // A directory that is not empty stays.
    const std::string directory = DirectoryOfPrefix(source);
    if (!std::filesystem::is_symlink(directory, not_empty)) {
      std::filesystem::remove(directory, not_empty);
    }
  }
  return absl::OkStatus();
}

// Files cost so much more than attributes that these kernels read both as they run.
template <absl::Status (*Compute)(KernelContext&, const KernelSetup&)>
KernelOr CreateFileKernel(const KernelSetup& setup) {
  return MakeKernel([lasting = KernelSetup{setup.node, setup.options, setup.resources}](
                        KernelContext& context) { return Compute(context, lasting); });
}

// Outputs "NAME-00001-of-00002", with "?????" for the shard if the op is not given one.
absl::Status NameShard(KernelContext& context) {
  for (int i = 0; i < context.input_count(); ++i) {
    RETURN_IF_ERROR(CheckRank(context.input(i), 0, context.node().op_def->inputs[i].name));
  }
  const auto number = [&](int input) {
    return absl::StrCat(absl::Dec(context.input(input).values<int32_t>()[0], absl::kZeroPad5));
  };
  const int last = context.input_count() - 1;
  context.set_output(
      0, Tensor::Scalar(absl::StrCat(context.input(0).values<std::string>()[0], "-",
                                     last == 2 ? number(1) : "?????", "-of-", number(last))));
  return absl::OkStatus();
}

}  // namespace

void RegisterCheckpointOps(Registry& registry) {
  registry.Add(StatefulOp("SaveV2(prefix: string, tensor_names: string, shape_and_slices: string, "
                          "tensors: dtypes...)")
                   .NeedsRealInputs(),
               CreateFileKernel<Save>);
  registry.Add(StatefulOp("RestoreV2(prefix: string, tensor_names: string, "
                          "shape_and_slices: string) -> (tensors: dtypes...)")
                   .NeedsRealInputs()
                   .ChangesNothing(),
               CreateFileKernel<Restore>);
  registry.Add(StatefulOp("MergeV2Checkpoints(checkpoint_prefixes: string, destination_prefix: "
                          "string); delete_old_dirs=true, allow_missing_files=false")
                   .NeedsRealInputs(),
               CreateFileKernel<Merge>);
  registry.Add(PureOp("ShardedFilename(basename: string, shard: int32, num_shards: int32) -> "
                      "(filename: string)"),
               Stateless(NameShard));
  registry.Add(PureOp("ShardedFilespec(basename: string, num_shards: int32) -> (filename: string)"),
               Stateless(NameShard));
}

}  // namespace graphtap
