// TensorFlow 1's summary ops, which return a serialized Summary, and TensorFlow 2's, which tell the
// step's listeners. None touches a file.

#include <absl/container/flat_hash_set.h>

#include "runtime/kernels/families.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/summary/summaries.h"
#include "runtime/kernels/text/strings.h"
#include "runtime/tensor/tensor_proto.h"

namespace graphtap {
namespace {

// The inputs of a Write op start with the writer and the step.
constexpr int kAfterStep = 2;

// `first` is the first input that is neither of those.
using Summarizer = SummaryOr (*)(const KernelContext& context, int first);

SummaryOr Scalars(const KernelContext& context, int first) {
  return SummarizeScalars(context.input(first), context.input(first + 1));
}

SummaryOr Histogram(const KernelContext& context, int first) {
  return SummarizeHistogram(context.input(first), context.input(first + 1));
}

SummaryOr Images(const KernelContext& context, int first) {
  ASSIGN_OR_RETURN(const Tensor bad_color, first == kAfterStep
                                               ? context.input(first + 2)
                                               : context.node().Attr<Tensor>("bad_color"));
  return SummarizeImages(context.input(first), context.input(first + 1), bad_color,
                         context.node().Get<int64_t>("max_images"));
}

SummaryOr Sounds(const KernelContext& context, int first) {
  return SummarizeSounds(context.input(first), context.input(first + 1), context.input(first + 2),
                         context.node().Get<int64_t>("max_outputs"));
}

SummaryOr TaggedTensor(const KernelContext& context, int first) {
  return SummarizeTensor(context.input(first), context.input(first + 1), context.input(first + 2));
}

// WriteSummary takes its tensor before its tag, and leaves out metadata that is empty.
SummaryOr TensorThenTag(const KernelContext& context, int first) {
  ASSIGN_OR_RETURN(
      proto::Summary summary,
      SummarizeTensor(context.input(first + 1), context.input(first), context.input(first + 2)));
  if (summary.value(0).metadata().ByteSizeLong() == 0) summary.mutable_value(0)->clear_metadata();
  return summary;
}

SummaryOr UntaggedTensor(const KernelContext& context, int first) {
  RETURN_IF_ERROR(TextBudget().Spend(context.input(first).bytes().size()));
  proto::Summary summary;
  proto::Summary::Value& value = *summary.add_value();
  value.set_node_name(std::string(context.node().name));
  *value.mutable_tensor() = ToProto(context.input(first));
  return summary;
}

SummaryOr Concatenation(const KernelContext& context, int first) {
  proto::Summary summary;
  for (int i = first; i < context.input_count(); ++i) {
    RETURN_IF_ERROR(AppendSummaries(context.input(i), summary));
  }
  return summary;
}

SummaryOr Merge(const KernelContext& context, int first) {
  ASSIGN_OR_RETURN(proto::Summary summary, Concatenation(context, first));
  absl::flat_hash_set<absl::string_view> tags;
  for (const proto::Summary::Value& value : summary.value()) {
    if (!value.tag().empty() && !tags.insert(value.tag()).second) {
      return InvalidArgument("Duplicate tag ", value.tag(), " found in summary inputs");
    }
  }
  return summary;
}

// Summarises a graph in the form to which TensorBoard itself converts an event's graph.
SummaryOr RunGraph(const KernelContext& context, int first) {
  RETURN_IF_ERROR(CheckRank(context.input(first), 0, "the graph"));
  proto::SummaryMetadata metadata;
  metadata.mutable_plugin_data()->set_plugin_name("graphs");
  metadata.set_data_class(proto::SummaryMetadata::DATA_CLASS_BLOB_SEQUENCE);
  return SummarizeTensor(Tensor::Scalar<std::string>("__run_graph__"),
                         context.input(first).Reshaped({1}),
                         Tensor::Scalar(metadata.SerializeAsString()));
}

absl::StatusOr<std::string> Serialize(const SummaryOr& summary) {
  RETURN_IF_ERROR(summary.status());
  RETURN_IF_ERROR(TextBudget().Spend(summary->ByteSizeLong()));
  return summary->SerializeAsString();
}

KernelFactory Returning(Summarizer summarize) {
  return [summarize](const KernelSetup&) {
    return MakeKernel([summarize](KernelContext& context) -> absl::Status {
      ASSIGN_OR_RETURN(std::string serialized, Serialize(summarize(context, 0)));
      context.set_output(0, Tensor::Scalar(std::move(serialized)));
      return absl::OkStatus();
    });
  };
}

void AddWrite(Registry& registry, absl::string_view name, absl::string_view rest,
              Summarizer summarize) {
  const auto write = [summarize](KernelContext& context) -> absl::Status {
    ASSIGN_OR_RETURN(const int64_t step, ReadIndex(context.input(1), "step"));
    ASSIGN_OR_RETURN(const std::string serialized, Serialize(summarize(context, kAfterStep)));
    context.Summarize(step, serialized);
    return absl::OkStatus();
  };
  registry.Add(
      StatefulOp(absl::StrCat(name, "(writer: resource, step: int64, ", rest)).ChangesNothing(),
      [write](const KernelSetup&) { return MakeKernel(write); });
}

void RegisterWriterOps(Registry& registry) {
  // Whoever runs the graph decides where summaries go, so a writer is only a token.
  registry.Add(StatefulOp("SummaryWriter() -> (writer: resource); shared_name='', container=''")
                   .ChangesNothing(),
               [](const KernelSetup&) {
                 return ConstantKernel(Tensor::Scalar(std::make_shared<Object>()));
               });
  for (const char* const signature :
       {"CreateSummaryFileWriter(writer: resource, logdir: string, max_queue: int32, "
        "flush_millis: int32, filename_suffix: string)",
        "FlushSummaryWriter(writer: resource)", "CloseSummaryWriter(writer: resource)"}) {
    registry.Add(StatefulOp(signature).ChangesNothing(),
                 Stateless([](KernelContext&) { return absl::OkStatus(); }));
  }
  AddWrite(registry, "WriteSummary", "tensor: T, tag: string, summary_metadata: string)",
           TensorThenTag);
  AddWrite(registry, "WriteScalarSummary", "tag: string, value: T)", Scalars);
  AddWrite(registry, "WriteHistogramSummary", "tag: string, values: T); T=float", Histogram);
  AddWrite(registry, "WriteImageSummary",
           "tag: string, tensor: T, bad_color: uint8); max_images=3, T=float", Images);
  AddWrite(registry, "WriteAudioSummary",
           "tag: string, tensor: float, sample_rate: float); max_outputs=3", Sounds);
  AddWrite(registry, "WriteRawProtoSummary", "tensor: string)", Concatenation);
  AddWrite(registry, "WriteGraphSummary", "tensor: string)", RunGraph);
}

}  // namespace

void RegisterSummaryOps(Registry& registry) {
  registry.Add(PureOp("ScalarSummary(tags: string, values: T) -> (summary: string)"),
               Returning(Scalars));
  registry.Add(PureOp("HistogramSummary(tag: string, values: T) -> (summary: string); T=float"),
               Returning(Histogram));
  registry.Add(
      PureOp("ImageSummary(tag: string, tensor: T) -> (summary: string); max_images=3, T=float")
          .Attr("bad_color", Tensor::Of<uint8_t>({4}, {255, 0, 0, 255})),
      Returning(Images));
  registry.Add(PureOp("AudioSummaryV2(tag: string, tensor: float, sample_rate: float) -> "
                      "(summary: string); max_outputs=3"),
               Returning(Sounds));
  // This op is not pure, because its output holds the node's name.
  registry.Add(StatefulOp("TensorSummary(tensor: T) -> (summary: string); description='', "
                          "labels: strings?, display_name=''")
                   .ChangesNothing(),
               Returning(UntaggedTensor));
  registry.Add(PureOp("TensorSummaryV2(tag: string, tensor: T, serialized_summary_metadata: string)"
                      " -> (summary: string)"),
               Returning(TaggedTensor));
  registry.Add(PureOp("MergeSummary(inputs: N*string) -> (summary: string)"), Returning(Merge));
  RegisterWriterOps(registry);
}

}  // namespace graphtap
