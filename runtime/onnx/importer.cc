#include "runtime/onnx/importer.h"

#include <ranges>

#include <absl/container/flat_hash_map.h>
#include <google/protobuf/io/coded_stream.h>

#include "base/status.h"
#include "proto/wire.h"
#include "runtime/graph/names.h"
#include "runtime/onnx/call.h"
#include "runtime/onnx/tensors.h"
#include "runtime/plan/lower.h"

namespace graphtap::onnx {
namespace {

using Messages = google::protobuf::RepeatedPtrField<proto::onnx::Node>;

// Later ones have so far only added dtypes.
constexpr int64_t kFirstOpset = 6;
constexpr int64_t kLastOpset = 25;

bool IsStandard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

class Importer final : public Surroundings {
 public:
  Importer(const proto::onnx::Model& model, const std::string& directory, int64_t opset,
           Builder& builder)
      : directory_(directory), opset_(opset), b_(builder) {
    for (const auto& function : model.functions())
      functions_[{function.domain(), function.name()}] = &function;
  }

  Signature ImportMain(const proto::onnx::Graph& graph) {
    Signature signature{"tensorflow/serving/predict"};
    Enter(graph);
    for (const auto& input : graph.input()) {
      if (levels_.back().values.contains(input.name())) continue;  // It has a default.
      const absl::StatusOr<DType> dtype = ReadDType(input.type().tensor_type().elem_type());
      b_.Fail(Within("input '" + input.name() + "'", dtype.status()));
      Define(input.name(), b_.Placeholder(dtype.value_or(DType::kFloat), ReadShape(input)));
      signature.inputs[input.name()] = {ToLooseName(input.name()), dtype.value_or(DType::kFloat),
                                        ReadShape(input)};
    }
    AddNodes(graph.node());
    for (const auto& output : graph.output()) {
      signature.outputs[output.name()] = {ToLooseName(output.name()), LookUp(output.name()).dtype,
                                          ReadShape(output)};
    }
    return signature;
  }

  Sym ReadTensor(const proto::onnx::Tensor& tensor) override {
    if (!b_.status().ok()) return {&b_};
    const absl::StatusOr<Tensor> value = onnx::ReadTensor(tensor, directory_);
    return value.ok() ? b_.Const(*value)
                      : b_.Fail(Within("tensor '" + tensor.name() + "'", value.status()));
  }

  Syms ImportSubgraph(const proto::onnx::Graph& graph, const Syms& inputs) override {
    if (std::ssize(inputs) != graph.input_size()) {
      b_.Fail(InvalidArgument("its graph takes ", graph.input_size(), " input(s), not ",
                              inputs.size()));
      return {};
    }
    const std::string stem = b_.stem();
    Enter(graph);
    for (int i = 0; i < graph.input_size(); ++i) Define(graph.input(i).name(), inputs[i]);
    AddNodes(graph.node());
    Syms outputs;
    for (const auto& output : graph.output()) outputs.push_back(LookUp(output.name()));
    if (std::ranges::count(outputs, DType::kInvalid, &Sym::dtype) > 0)
      b_.Fail(absl::UnimplementedError("it uses what an unsupported op makes"));
    levels_.pop_back();
    b_.set_stem(stem);
    return outputs;
  }

  // Where the first mistake was made.
  const std::string& culprit() const { return culprit_; }

 private:
  // A graph, or a call of one of the model's functions, which is put in place.
  struct Level {
    std::string prefix;
    const Call* caller = nullptr;
    absl::flat_hash_map<std::string, Sym> values;
    absl::flat_hash_map<std::string, int> ranks;
    absl::flat_hash_map<std::string, DType> dtypes;  // As declared.
  };

  void Enter(const proto::onnx::Graph& graph) {
    Level& level = levels_.emplace_back(
        levels_.empty() ? Level() : Level{levels_.back().prefix, levels_.back().caller});
    for (const auto* const infos : {&graph.input(), &graph.value_info()}) {
      for (const auto& info : *infos) {
        b_.Reserve(NodeName(info.name()));
        if (const PartialShape shape = ReadShape(info); shape.dims)
          level.ranks[info.name()] = static_cast<int>(std::min(shape.dims->size(), kMaxRank));
      }
    }
    for (const auto* const infos : {&graph.value_info(), &graph.output()}) {
      for (const auto& info : *infos) {
        if (const auto dtype = ReadDType(info.type().tensor_type().elem_type()); dtype.ok())
          level.dtypes[info.name()] = *dtype;
      }
    }
    for (const auto& tensor : graph.initializer()) Define(tensor.name(), ReadTensor(tensor));
  }

  std::string NodeName(const std::string& name) const {
    return ToLooseName(levels_.back().prefix + name);
  }

  void Define(const std::string& name, const Sym& value) {
    Level& level = levels_.back();
    const int rank = level.ranks.contains(name) ? level.ranks[name] : -1;
    const bool takes_dtype = value.dtype == DType::kInvalid && level.dtypes.contains(name);
    const Sym typed = takes_dtype ? b_.Op("Identity", {value}, {{"T", level.dtypes[name]}}) : value;
    level.values[name] = b_.Name(typed, NodeName(name)).WithRank(rank);
  }

  Sym LookUp(const std::string& name) {
    for (const Level& level : std::views::reverse(levels_)) {
      if (const auto found = level.values.find(name); found != level.values.end())
        return found->second;
    }
    return b_.Fail(InvalidArgument("no earlier node makes '", name, "'"));
  }

  void AddNodes(const Messages& nodes) {
    for (const auto& node : nodes) {
      for (const std::string& output : node.output()) b_.Reserve(NodeName(output));
    }
    for (const auto& node : nodes) {
      if (--nodes_left_ < CountInlined(node, levels_.size()))
        b_.Fail(InvalidArgument("the model has over ", kMaxOpsInPlan, " nodes"));
      if (!b_.status().ok()) return;
      const auto named = std::ranges::find_if_not(node.output(), &std::string::empty);
      if (named == node.output().end()) continue;
      b_.set_stem(NodeName(*named));
      AddNode(node);
      if (!b_.status().ok() && culprit_.empty())
        culprit_ = absl::StrCat(" (at the ", node.op_type(), " node that makes '", *named, "')");
    }
  }

  // The nodes that a call stands for. A few functions that each call the next twice make millions,
  // which take far longer to import than to count.
  int64_t CountInlined(const proto::onnx::Node& call, size_t depth) {
    const auto found = functions_.find({call.domain(), call.op_type()});
    if (found == functions_.end() || depth > kMaxFunctionNesting) return 0;
    const auto [count, is_new] = inlined_counts_.try_emplace(found->second, 0);
    if (!is_new) return count->second;
    int64_t total = 0;
    for (const auto& node : found->second->node()) total += 1 + CountInlined(node, depth + 1);
    return count->second = std::min(total, kMaxOpsInPlan);
  }

  Call Describe(const proto::onnx::Node& node) {
    Call call{b_, *this, opset_};
    for (const std::string& name : node.input())
      call.inputs.push_back(name.empty() ? Sym() : LookUp(name));
    for (int k = 0; k < node.output_size(); ++k) {
      if (!node.output(k).empty()) call.output_count = k + 1;
    }
    const Call* const caller = levels_.back().caller;
    for (const auto& attribute : node.attribute()) {
      const bool refers = attribute.has_ref_attr_name() && caller != nullptr;
      const auto* const value = refers ? caller->Find(attribute.ref_attr_name()) : &attribute;
      if (value != nullptr) call.attributes[attribute.name()] = value;
    }
    return call;
  }

  void AddNode(const proto::onnx::Node& node) {
    Call call = Describe(node);
    if (!b_.status().ok()) return;
    const auto function = functions_.find({node.domain(), node.op_type()});
    const auto op = AllOps().ops().find(node.op_type());
    const bool is_known = IsStandard(node.domain()) && op != AllOps().ops().end();
    Syms given;
    std::ranges::copy_if(call.inputs, std::back_inserter(given), &Sym::operator bool);
    // What we lack, or what follows it, is an error only in a step that needs it.
    const std::string name =
        (IsStandard(node.domain()) ? "onnx" : node.domain()) + "." + node.op_type();
    std::string stand_in = is_known ? "IdentityN" : name;
    Syms outputs;
    if (function != functions_.end()) {
      outputs = Inline(*function->second, call);
      stand_in.clear();
    } else if (is_known && std::ranges::count(given, DType::kInvalid, &Sym::dtype) == 0) {
      outputs = op->second(call);
      stand_in.clear();
      if (absl::IsUnimplemented(b_.status())) {
        stand_in = ToLooseName(absl::StrCat(name, " (", b_.Recover().message(), ")"));
        culprit_.clear();
      }
    }
    if (!stand_in.empty()) outputs.assign(call.output_count, b_.Op(stand_in, given));
    if (outputs.size() < call.output_count) call.Refuse(absl::StrCat("output ", outputs.size()));
    for (int k = 0; std::cmp_less(k, call.output_count) && b_.status().ok(); ++k) {
      if (!node.output(k).empty()) Define(node.output(k), outputs[k]);
    }
  }

  Syms Inline(const proto::onnx::Function& function, Call& call) {
    if (levels_.size() > kMaxFunctionNesting)
      return {b_.Fail(InvalidArgument("functions are nested over ", kMaxFunctionNesting, " deep"))};
    for (const auto& attribute : function.defaults())
      call.attributes.emplace(attribute.name(), &attribute);
    Level& level = levels_.emplace_back(Level{b_.stem() + "/", &call});
    for (int i = 0; i < function.input_size(); ++i)
      level.values[function.input(i)] = call.Optional(i);
    AddNodes(function.node());
    Syms outputs;
    for (const std::string& name : function.output()) outputs.push_back(LookUp(name));
    levels_.pop_back();
    return outputs;
  }

  const std::string& directory_;
  const int64_t opset_;
  Builder& b_;
  std::map<std::pair<std::string, std::string>, const proto::onnx::Function*> functions_;
  std::map<const proto::onnx::Function*, int64_t> inlined_counts_;
  std::deque<Level> levels_;
  int64_t nodes_left_ = kMaxOpsInPlan;
  std::string culprit_;
};

}  // namespace

absl::StatusOr<LoadedModel> Import(std::string contents, const std::string& directory,
                                   const Registry& registry) {
  proto::onnx::Model model;
  if (!ParseMessage(contents, model) || !model.has_graph())
    return InvalidArgument(
        "not an ONNX model: the file is cut off, damaged or of another format, or is nested over ",
        google::protobuf::io::CodedInputStream::GetDefaultRecursionLimit(), " deep");
  std::string().swap(contents);
  int64_t opset = kLastOpset;
  for (const auto& entry : model.opset_import()) {
    if (IsStandard(entry.domain())) opset = entry.version();
  }
  if (opset < kFirstOpset || opset > kLastOpset) {
    return absl::UnimplementedError(absl::StrCat("it has opset ", opset, ", and graphtap reads ",
                                                 kFirstOpset, " to ", kLastOpset));
  }
  Builder builder(registry);
  Importer importer(model, directory, opset, builder);
  LoadedModel loaded{.signatures = {{"serving_default", importer.ImportMain(model.graph())}}};
  if (const absl::Status& status = builder.status(); !status.ok())
    return absl::Status(status.code(), absl::StrCat(status.message(), importer.culprit()));
  ASSIGN_OR_RETURN(loaded.graph, Graph::Create(std::move(builder).Finish(), registry));
  loaded.data_files = FindDataFiles(model, directory);
  return loaded;
}

std::set<std::string> ListDataFiles(absl::string_view contents, const std::string& directory) {
  proto::onnx::Model model;
  return ParseMessage(contents, model) ? FindDataFiles(model, directory) : std::set<std::string>();
}

std::vector<std::string> ListOps() {
  const auto names = std::views::keys(AllOps().ops());
  return {names.begin(), names.end()};
}

}  // namespace graphtap::onnx
