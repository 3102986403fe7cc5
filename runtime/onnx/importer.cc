#include "runtime/onnx/importer.h"

#include <ranges>

#include <absl/container/flat_hash_map.h>
#include <google/protobuf/io/coded_stream.h>

#include "base/status.h"
#include "proto/wire.h"
#include "runtime/graph/names.h"
#include "runtime/onnx/precision.h"
#include "runtime/onnx/source_node.h"
#include "runtime/onnx/tensors.h"
#include "runtime/plan/lower.h"

namespace graphtap::onnx {
namespace {

using Messages = google::protobuf::RepeatedPtrField<proto::onnx::Node>;

// Later opsets have so far only added dtypes.
constexpr int64_t kFirstOpset = 6;
constexpr int64_t kLastOpset = 25;

bool IsStandard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

// Returns the version of ONNX's own ops that a model or a function asks for.
absl::StatusOr<int64_t> ReadOpset(
    const google::protobuf::RepeatedPtrField<proto::onnx::Opset>& imports, int64_t otherwise) {
  int64_t opset = otherwise;
  for (const auto& entry : imports) {
    if (IsStandard(entry.domain())) opset = entry.version();
  }
  if (opset >= kFirstOpset && opset <= kLastOpset) return opset;
  return absl::UnimplementedError(absl::StrCat("it has opset ", opset, ", and graphtap reads ",
                                               kFirstOpset, " to ", kLastOpset));
}

// A function's domain, name and overload.
using FunctionKey = std::array<std::string, 3>;

FunctionKey KeyOf(const std::string& domain, const std::string& name, const std::string& overload) {
  return {IsStandard(domain) ? "" : domain, name, overload};
}

std::vector<std::string> ListOutputs(const Messages& nodes) {
  std::vector<std::string> names;
  for (const auto& node : nodes)
    names.insert(names.end(), node.output().begin(), node.output().end());
  return names;
}

class Importer final : public ImportContext {
 public:
  Importer(const proto::onnx::Model& model, const std::string& directory, Device device,
           Builder& builder)
      : directory_(directory), device_(device), b_(builder) {
    for (const auto& function : model.functions()) {
      const FunctionKey key = KeyOf(function.domain(), function.name(), function.overload());
      if (!functions_.emplace(key, &function).second)
        b_.Fail(InvalidArgument("the function '", function.name(), "' is defined twice"));
    }
  }

  Signature ImportMain(const proto::onnx::Graph& graph, int64_t opset) {
    Signature signature{"tensorflow/serving/predict"};
    Enter(graph, {.opset = opset});
    const std::map<std::string, Sym> defaults = AddInitializers(graph);
    for (const auto& input : graph.input()) {
      const auto stored = defaults.find(input.name());
      const bool is_optional = stored != defaults.end();
      const Sym value = is_optional ? AddOptionalInput(input, stored->second) : AddInput(input);
      Define(input.name(), value);
      auto& inputs = is_optional ? signature.optional_inputs : signature.inputs;
      inputs[input.name()] = {NodeName(input.name()), value.dtype, {value.KnownSizes()}};
    }
    AddNodes(graph.node());
    for (const auto& output : graph.output()) {
      signature.outputs[output.name()] = {NodeName(output.name()), LookUp(output.name()).dtype,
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

  Sym ReadTensor(const proto::onnx::SparseTensor& tensor) override {
    const Sym values = ReadTensor(tensor.values());
    const Sym indices = ReadTensor(tensor.indices());
    const Sym sizes = b_.Ints({tensor.dims().begin(), tensor.dims().end()});
    const Sym indexed =
        indices.rank == 1 ? sizes.To("Prod", {b_.Int(0)}, {{"keep_dims", true}}) : sizes;
    const Sym zero =
        values.dtype == DType::kString ? b_.Const(Tensor::Scalar(std::string())) : values.Like(0);
    return indices.As(DType::kInt64)
        .To("SparseToDense", {indexed, values, zero}, {{"validate_indices", false}})
        .Reshaped(sizes)
        .WithRank(std::min<int>(tensor.dims_size(), kMaxRank));
  }

  Syms ImportSubgraph(const proto::onnx::Graph& graph, const Syms& inputs) override {
    if (std::ssize(inputs) != graph.input_size()) {
      b_.Fail(InvalidArgument("its graph takes ", graph.input_size(), " input(s), not ",
                              inputs.size()));
      return {};
    }
    const std::string stem = b_.stem();
    // A graph that is handed to a function sees the names of the place where it was written.
    const Level& outer = homes_.contains(&graph) ? *homes_[&graph] : levels_.back();
    Enter(graph, {outer.prefix, outer.caller, &outer, outer.opset});
    AddInitializers(graph);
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

  // Returns where the first mistake was made.
  const std::string& culprit() const { return culprit_; }

 private:
  // A graph, or a call of one of the model's functions, which is put in place.
  struct Level {
    std::string prefix;
    const SourceNode* caller = nullptr;
    // This level sees the values of that one. A function sees only its own.
    const Level* outer = nullptr;
    int64_t opset = 0;
    absl::flat_hash_map<std::string, std::string> node_names;
    absl::flat_hash_map<std::string, Sym> values;
    absl::flat_hash_map<std::string, int> ranks;
    absl::flat_hash_map<std::string, DType> dtypes;  // These are the declared dtypes.
  };

  // The names that a node can have as they are go first, so that no other takes one of them.
  void ClaimNames(std::vector<std::string> names) {
    Level& level = levels_.back();
    std::erase(names, "");
    std::ranges::stable_partition(
        names, [](const std::string& name) { return ToLooseName(name) == name; });
    for (const std::string& name : names) {
      if (!level.node_names.contains(name)) level.node_names[name] = b_.Claim(level.prefix + name);
    }
  }

  void Enter(const proto::onnx::Graph& graph, Level start) {
    Level& level = levels_.emplace_back(std::move(start));
    std::vector<std::string> names = ListOutputs(graph.node());
    for (const auto& input : graph.input()) names.push_back(input.name());
    for (const auto& tensor : graph.initializer()) names.push_back(tensor.name());
    for (const auto& tensor : graph.sparse_initializer()) names.push_back(tensor.values().name());
    ClaimNames(std::move(names));
    for (const auto* const infos : {&graph.input(), &graph.value_info()}) {
      for (const auto& info : *infos) {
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
  }

  // Adds the initializers. Returns those that are also inputs of the graph, and so are only
  // defaults.
  std::map<std::string, Sym> AddInitializers(const proto::onnx::Graph& graph) {
    absl::flat_hash_set<absl::string_view> inputs;
    for (const auto& input : graph.input()) inputs.insert(input.name());
    std::map<std::string, Sym> defaults;
    const auto add = [&](const std::string& name, const auto& tensor) {
      b_.set_stem(NodeName(name));
      if (!inputs.contains(name)) return Define(name, ReadTensor(tensor));
      defaults[name] = ReadTensor(tensor);
    };
    for (const auto& tensor : graph.initializer()) add(tensor.name(), tensor);
    for (const auto& tensor : graph.sparse_initializer()) add(tensor.values().name(), tensor);
    return defaults;
  }

  Sym AddInput(const proto::onnx::ValueInfo& input) {
    const absl::StatusOr<DType> dtype = ReadDType(input.type().tensor_type().elem_type());
    b_.Fail(Within("input '" + input.name() + "'", dtype.status()));
    return b_.Placeholder(dtype.value_or(DType::kFloat), ReadShape(input));
  }

  // Its readers may rely on its shape, which a feed must have, but not on its value.
  Sym AddOptionalInput(const proto::onnx::ValueInfo& input, const Sym& stored) {
    PartialShape shape = ReadShape(input);
    if (!shape.dims) shape.dims = Shape(std::max(stored.rank, 0), -1);
    if (stored.KnownSizes() && !shape.Admits(*stored.KnownSizes()))
      shape.dims = stored.KnownSizes();
    return stored.To("PlaceholderWithDefault", {}, {{"shape", shape}}).WithRank(stored.rank);
  }

  std::string NodeName(const std::string& name) { return levels_.back().node_names[name]; }

  void Define(const std::string& name, const Sym& value) {
    Level& level = levels_.back();
    const int rank = level.ranks.contains(name) ? level.ranks[name] : -1;
    const bool takes_dtype = value.dtype == DType::kInvalid && level.dtypes.contains(name);
    const Sym typed = takes_dtype ? b_.Op("Identity", {value}, {{"T", level.dtypes[name]}}) : value;
    level.values[name] = b_.Name(typed, NodeName(name), level.prefix + name).WithRank(rank);
  }

  Sym LookUp(const std::string& name) {
    for (const Level* level = &levels_.back(); level != nullptr; level = level->outer) {
      if (const auto found = level->values.find(name); found != level->values.end())
        return found->second;
    }
    return b_.Fail(InvalidArgument("no earlier node makes '", name, "'"));
  }

  void AddNodes(const Messages& nodes) {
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

  // Counts the nodes that a call stands for. A few functions that each call the next twice make
  // millions, which take far longer to import than to count.
  int64_t CountInlined(const proto::onnx::Node& call, size_t depth) {
    const auto found = functions_.find(KeyOf(call.domain(), call.op_type(), call.overload()));
    if (found == functions_.end() || depth > kMaxFunctionNesting) return 0;
    const auto [count, is_new] = inlined_counts_.try_emplace(found->second, 0);
    if (!is_new) return count->second;
    int64_t total = 0;
    for (const auto& node : found->second->node()) total += 1 + CountInlined(node, depth + 1);
    count->second = std::min(total, kMaxOpsInPlan);
    return count->second;
  }

  SourceNode Describe(const proto::onnx::Node& node) {
    SourceNode source{b_, *this, levels_.back().opset};
    for (const std::string& name : node.input())
      source.inputs.push_back(name.empty() ? Sym() : LookUp(name));
    for (int k = 0; k < node.output_size(); ++k) {
      if (!node.output(k).empty()) source.output_count = k + 1;
    }
    const SourceNode* const caller = levels_.back().caller;
    for (const auto& attribute : node.attribute()) {
      const bool refers = attribute.has_ref_attr_name() && caller != nullptr;
      const auto* const value = refers ? caller->Find(attribute.ref_attr_name()) : &attribute;
      if (!refers && attribute.has_g()) homes_[&attribute.g()] = &levels_.back();
      if (value != nullptr) source.attributes[attribute.name()] = value;
    }
    return source;
  }

  void AddNode(const proto::onnx::Node& node) {
    SourceNode source = Describe(node);
    if (!b_.status().ok()) return;
    const auto function = functions_.find(KeyOf(node.domain(), node.op_type(), node.overload()));
    const auto op = AllOps().ops().find(node.op_type());
    const bool is_known =
        IsStandard(node.domain()) && node.overload().empty() && op != AllOps().ops().end();
    Syms given;
    std::ranges::copy_if(source.inputs, std::back_inserter(given), &Sym::operator bool);
    // An op that we lack, or one that follows it, is an error only in a step that needs it.
    const std::string name = ToLooseName(
        absl::StrCat(IsStandard(node.domain()) ? "onnx" : node.domain(), ".", node.op_type(),
                     node.overload().empty() ? "" : ":", node.overload()));
    std::string stand_in = is_known ? "IdentityN" : name;
    Syms outputs;
    if (function != functions_.end()) {
      outputs = Inline(*function->second, source);
      stand_in.clear();
    } else if (is_known && std::ranges::count(given, DType::kInvalid, &Sym::dtype) == 0) {
      outputs = TranslateWidened(node.op_type(), op->second, source, device_);
      stand_in.clear();
      if (absl::IsUnimplemented(b_.status())) {
        stand_in = ToLooseName(absl::StrCat(name, " (", b_.Recover().message(), ")"));
        culprit_.clear();
      }
    }
    if (!stand_in.empty()) outputs.assign(source.output_count, b_.Op(stand_in, given));
    if (outputs.size() < source.output_count)
      source.Refuse(absl::StrCat("output ", outputs.size()));
    for (int k = 0; std::cmp_less(k, source.output_count) && b_.status().ok(); ++k) {
      if (!node.output(k).empty()) Define(node.output(k), outputs[k]);
    }
  }

  Syms Inline(const proto::onnx::Function& function, SourceNode& source) {
    if (levels_.size() > kMaxFunctionNesting)
      return {b_.Fail(InvalidArgument("functions are nested over ", kMaxFunctionNesting, " deep"))};
    for (const auto& attribute : function.defaults())
      source.attributes.emplace(attribute.name(), &attribute);
    const absl::StatusOr<int64_t> opset = ReadOpset(function.opset_import(), source.opset);
    if (!opset.ok()) return {b_.Fail(Within("function '" + function.name() + "'", opset.status()))};
    Level& level = levels_.emplace_back(Level{b_.stem() + "/", &source, nullptr, *opset});
    ClaimNames(ListOutputs(function.node()));
    for (int i = 0; i < function.input_size(); ++i)
      level.values[function.input(i)] = source.Optional(i);
    AddNodes(function.node());
    Syms outputs;
    for (const std::string& name : function.output()) outputs.push_back(LookUp(name));
    levels_.pop_back();
    return outputs;
  }

  const std::string& directory_;
  const Device device_;
  Builder& b_;
  std::map<FunctionKey, const proto::onnx::Function*> functions_;
  std::map<const proto::onnx::Function*, int64_t> inlined_counts_;
  std::deque<Level> levels_;
  // Each graph in an attribute has the level where it was written.
  std::map<const proto::onnx::Graph*, const Level*> homes_;
  int64_t nodes_left_ = kMaxOpsInPlan;
  std::string culprit_;
};

}  // namespace

absl::StatusOr<LoadedModel> Import(std::string contents, const std::string& directory,
                                   const Registry& registry, Device device) {
  proto::onnx::Model model;
  if (!ParseMessage(contents, model) || !model.has_graph())
    return InvalidArgument(
        "not an ONNX model: the file is cut off, damaged or of another format, or is nested over ",
        google::protobuf::io::CodedInputStream::GetDefaultRecursionLimit(), " deep");
  std::string().swap(contents);
  // A model that lists no opsets is from before there was a second.
  ASSIGN_OR_RETURN(const int64_t opset,
                   ReadOpset(model.opset_import(), model.opset_import().empty() ? 1 : kLastOpset));
  Builder builder(registry);
  Importer importer(model, directory, device, builder);
  LoadedModel loaded{
      .signatures = {{"serving_default", importer.ImportMain(model.graph(), opset)}}};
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
