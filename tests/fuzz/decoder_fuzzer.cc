// Gives any bytes, as a file or a record, to each op that decodes one. The kernel fuzzer reaches
// these ops too, but its short strings do not get past a header.

#include <absl/strings/str_cat.h>

#include "graphtap/runtime/graph_builder.h"
#include "tests/fuzz/run_graph.h"

namespace graphtap {
namespace {

struct DecoderUse {
  std::string op;
  std::map<std::string, AttrValue> attrs;
  std::vector<Tensor> more_inputs;
};

Tensor Keys(std::initializer_list<std::string> keys) {
  return Tensor::Of({std::ssize(keys)}, keys);
}

DecoderUse SequenceExampleUse() {
  const std::vector<DType> longs = {DType::kInt64};
  return {"ParseSequenceExampleV2",
          {{"Ncontext_sparse", 1},
           {"context_sparse_types", std::vector{DType::kString}},
           {"Tcontext_dense", longs},
           {"context_dense_shapes", std::vector<PartialShape>{{Shape{}}}},
           {"Nfeature_list_sparse", 1},
           {"feature_list_sparse_types", longs},
           {"Nfeature_list_dense", 1},
           {"feature_list_dense_types", std::vector{DType::kFloat}},
           {"feature_list_dense_shapes", std::vector<PartialShape>{{Shape{2}}}},
           {"feature_list_ragged_value_types", longs},
           {"feature_list_ragged_split_types", longs}},
          {Keys({}), Keys({"tags"}), Keys({"id"}), Keys({}), Keys({"items"}), Keys({"xy"}),
           Keys({"runs"}), Tensor::Of<bool>({1}, {true}), Tensor::Scalar(int64_t{0})}};
}

std::vector<DecoderUse> DecoderUses() {
  const std::vector<Tensor> columns = {Tensor::Scalar(1.0F), Tensor::Scalar(1), Keys({"a"})};
  return {{"DecodeImage"},
          {"DecodeImage", {{"channels", 1}, {"dtype", DType::kUint16}}},
          {"DecodeImage", {{"channels", 3}, {"expand_animations", false}}},
          {"DecodeImage", {{"channels", 4}, {"dtype", DType::kFloat}}},
          {"DecodeJpeg", {{"ratio", 2}, {"try_recover_truncated", true}}},
          {"DecodeAndCropJpeg",
           {{"fancy_upscaling", false}, {"acceptable_fraction", 0.5F}},
           {Tensor::Of<int32_t>({4}, {3, 17, 9, 5})}},
          {"ExtractJpegShape"},
          {"DecodeWav"},
          {"DecodeWav", {{"desired_channels", 3}, {"desired_samples", 100}}},
          {"DecodeCSV", {}, columns},
          {"DecodeCSV", {{"select_cols", std::vector<int64_t>{0, 1, 3}}}, columns},
          {"DecodeCompressed", {{"compression_type", "GZIP"}}},
          {"ParseTensor", {{"out_type", DType::kFloat}}},
          {"ParseTensor", {{"out_type", DType::kString}}},
          SequenceExampleUse()};
}

class DecoderPlans {
 public:
  DecoderPlans() {
    GraphBuilder builder;
    builder.Placeholder("bytes", DType::kString);
    const std::vector<DecoderUse> uses = DecoderUses();
    for (size_t i = 0; i < uses.size(); ++i) {
      NodeSpec node{absl::StrCat("n", i), uses[i].op, {"bytes"}, uses[i].attrs};
      for (const Tensor& input : uses[i].more_inputs) {
        node.inputs.push_back(
            builder.Const(absl::StrCat(node.name, "_", node.inputs.size()), input));
      }
      builder.Add(node);
    }
    session_.emplace(builder.Build().value(), ConfinedSession());
    plans_.reserve(uses.size());
    for (size_t i = 0; i < uses.size(); ++i) {
      plans_.push_back(
          session_->Prepare({.feeds = {"bytes"}, .fetches = {absl::StrCat("n", i)}}).value());
    }
  }

  void Run(std::string bytes) const {
    const Tensor feed = Tensor::Scalar(std::move(bytes));
    for (const std::unique_ptr<Plan>& plan : plans_)
      plan->RunWith({&feed, 1}, BriefRun()).IgnoreError();
  }

 private:
  std::optional<Session> session_;
  std::vector<std::unique_ptr<Plan>> plans_;
};

}  // namespace
}  // namespace graphtap

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const auto* const kPlans = new graphtap::DecoderPlans();
  kPlans->Run(std::string(data, data + size));
  return 0;
}
