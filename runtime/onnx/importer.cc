#include "runtime/onnx/importer.h"

#include <absl/container/flat_hash_map.h>
#include <google/protobuf/io/coded_stream.h>

#include "base/status.h"
#include "proto/wire.h"
#include "runtime/graph/names.h"
#include "runtime/onnx/external_data.h"
#include "runtime/onnx/node_order.h"
#include "runtime/onnx/ports.h"
#include "runtime/onnx/precision.h"
#include "runtime/onnx/tensors.h"
#include "runtime/plan/lower.h"

namespace graphtap::onnx {
namespace {

// Maps each domain to the version that a model or a function asks for.
using Opsets = std::map<std::string, int64_t>;

std::string DomainOf(const std::string& written) { return written == "ai.onnx" ? "" : written; }

absl::StatusOr<Opsets> ReadOpsets(
    const google::protobuf::RepeatedPtrField<proto::onnx::Opset>& imports, Opsets opsets) {
  for (const auto& entry : imports) opsets[DomainOf(entry.domain())] = entry.version();
  if (opsets[""] >= 1 && opsets[""] <= kLastOpset) return opsets;
  return absl::UnimplementedError(
      absl::StrCat("it has opset ", opsets[""], ", and graphtap reads 1 to ", kLastOpset));
}

// A function's domain, name and overload.
using FunctionKey = std::array<std::string, 3>;

FunctionKey KeyOf(const std::string& domain, const std::string& name, const std::string& overload) {
  return {DomainOf(domain), name, overload};
}

std::vector<std::string> ListOutputs(const NodeList& nodes) {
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

  Signature ImportMain(const proto::onnx::Graph& graph, const Opsets& opsets) {
    Signature signature{"tensorflow/serving/predict"};
    Enter(graph, {.opsets = &opsets});
    for (const auto& output : graph.output()) levels_.back().ports.insert(output.name());
    std::map<std::string, Sym> defaults = AddInitializers(graph);
    for (const auto& input : graph.input()) {
      levels_.back().values[input.name()] =
          AddInput(b_, input, NodeName(input.name()), defaults[input.name()], signature);
    }
    AddNodes(graph.node());
    for (const auto& output : graph.output()) {
      signature.outputs[output.name()] =
          DescribeOutput(output, NodeName(output.name()), LookUp(output.name()).type());
    }
    FreeLabelCounts(graph, signature);
    return signature;
  }

  Tensor ReadValue(const proto::onnx::Tensor& tensor) override {
    if (b_.status().ok()) {
      absl::StatusOr<Tensor> value = onnx::ReadTensor(tensor, directory_);
      if (value.ok()) return *std::move(value);
      b_.Fail(Within("tensor '" + tensor.name() + "'", value.status()));
    }
    return Tensor::Of<float>({0}, {});
  }

  Sym ReadTensor(const proto::onnx::Tensor& tensor) override {
    return b_.Const(ReadValue(tensor))
        .Typed(ReadElementType(tensor.data_type()).value_or(ValueType()));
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
    const Provenance caller = b_.provenance();
    // A graph that is handed to a function sees the names of the place where it was written.
    const Level& outer = homes_.contains(&graph) ? *homes_[&graph] : levels_.back();
    Enter(graph, {outer.prefix, outer.caller, &outer, outer.opsets});
    AddInitializers(graph);
    for (int i = 0; i < graph.input_size(); ++i) {
      b_.set_provenance({NodeName(graph.input(i).name()), "input"});
      Define(graph.input(i).name(), inputs[i]);
    }
    b_.set_provenance(caller);
    AddNodes(graph.node());
    Syms outputs;
    for (const auto& output : graph.output()) outputs.push_back(LookUp(output.name()));
    if (std::ranges::count(outputs, DType::kInvalid, &Sym::dtype) > 0)
      b_.Fail(absl::UnimplementedError("it uses what an unsupported op makes"));
    levels_.pop_back();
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
    const Opsets* opsets = nullptr;
    absl::flat_hash_set<std::string> ports;  // These are the model's outputs.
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
        if (const PartialShape shape = ReadShape(info.type()); shape.dims)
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
      b_.set_provenance({NodeName(name), "initializer"});
      if (!inputs.contains(name)) return Define(name, ReadTensor(tensor));
      defaults[name] = ReadTensor(tensor);
    };
    for (const auto& tensor : graph.initializer()) add(tensor.name(), tensor);
    for (const auto& tensor : graph.sparse_initializer()) add(tensor.values().name(), tensor);
    return defaults;
  }

  std::string NodeName(const std::string& name) { return levels_.back().node_names[name]; }

  void Define(const std::string& name, const Sym& value, bool is_first = true) {
    Level& level = levels_.back();
    const int rank = level.ranks.contains(name) ? level.ranks[name] : -1;
    const bool takes_dtype = value.dtype == DType::kInvalid && level.dtypes.contains(name);
    const Sym typed = takes_dtype ? b_.Op("Identity", {value}, {{"T", level.dtypes[name]}}) : value;
    // An output that is not a tensor leaves its name to the tensor that callers get for it.
    const bool is_converted = level.ports.contains(name) && value.dtype == DType::kVariant;
    const Sym named = b_.Name(is_converted ? ToPort(value) : typed, NodeName(name),
                              level.prefix + name, is_first);
    level.values[name] = is_converted ? value : named.WithRank(rank);
  }

  Sym LookUp(const std::string& name) {
    bool is_made = false;
    for (const Level* level = &levels_.back(); level != nullptr; level = level->outer) {
      if (const auto found = level->values.find(name); found != level->values.end())
        return found->second;
      is_made |= level->node_names.contains(name);
    }
    return b_.Fail(is_made ? InvalidArgument("the graph has a cycle, on which '", name, "' depends")
                           : InvalidArgument("no node makes '", name, "'"));
  }

  void AddNodes(const NodeList& nodes) {
    const Provenance caller = b_.provenance();
    for (const proto::onnx::Node* const node : InOrderOfUse(nodes)) {
      if (--nodes_left_ < CountInlined(*node, levels_.size()))
        b_.Fail(InvalidArgument("the model has over ", kMaxOpsInPlan, " nodes"));
      if (!b_.status().ok()) break;
      const auto named = std::ranges::find_if_not(node->output(), &std::string::empty);
      if (named == node->output().end()) continue;
      b_.set_provenance(Provenance::Of(*node, NodeName(*named), caller));
      AddNode(*node);
      if (!b_.status().ok() && culprit_.empty())
        culprit_ = absl::StrCat(" (at the ", node->op_type(), " node that makes '", *named, "')");
    }
    b_.set_provenance(caller);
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
    const Opsets& opsets = *levels_.back().opsets;
    const auto version = opsets.find(DomainOf(node.domain()));
    SourceNode source{b_, *this, version != opsets.end() ? version->second : 1};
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
    const Syms outputs =
        function != functions_.end() ? Inline(*function->second, source) : Translate(node, source);
    if (outputs.size() < source.output_count)
      source.Refuse(absl::StrCat("output ", outputs.size()));
    bool is_first = true;
    for (int k = 0; std::cmp_less(k, source.output_count) && b_.status().ok(); ++k) {
      if (!node.output(k).empty())
        Define(node.output(k), outputs[k], std::exchange(is_first, false));
    }
  }

  // An op that we lack, or one that follows it, is an error only in a step that needs it.
  Syms Translate(const proto::onnx::Node& node, const SourceNode& source) {
    const std::string domain = DomainOf(node.domain());
    const OpTable::Entry* const entry =
        node.overload().empty() ? AllOps().Find(domain, node.op_type(), source.opset) : nullptr;
    Syms given;
    std::ranges::copy_if(source.inputs, std::back_inserter(given), &Sym::operator bool);
    if (entry != nullptr && std::ranges::count(given, DType::kInvalid, &Sym::dtype) > 0)
      return Syms(source.output_count, b_.Op("IdentityN", given));
    Provenance missing = b_.provenance();
    missing.op = absl::StrCat(domain.empty() ? "onnx" : domain, ".", node.op_type(),
                              node.overload().empty() ? "" : ":", node.overload());
    if (entry != nullptr) {
      Syms outputs = TranslateWidened(node.op_type(), *entry, source, device_);
      if (outputs.size() < source.output_count)
        source.Refuse(absl::StrCat("output ", outputs.size()));
      if (!absl::IsUnimplemented(b_.status())) return outputs;
      absl::StrAppend(&missing.op, " (", b_.Recover().message(), ")");
      culprit_.clear();
    }
    missing.op = ToLooseName(missing.op);
    b_.set_provenance(missing);
    return Syms(source.output_count, b_.Op(missing.op, given));
  }

  Syms Inline(const proto::onnx::Function& function, SourceNode& source) {
    if (levels_.size() > kMaxFunctionNesting)
      return {b_.Fail(InvalidArgument("functions are nested over ", kMaxFunctionNesting, " deep"))};
    for (const auto& attribute : function.defaults())
      source.attributes.emplace(attribute.name(), &attribute);
    const absl::StatusOr<Opsets> opsets =
        ReadOpsets(function.opset_import(), *levels_.back().opsets);
    if (!opsets.ok())
      return {b_.Fail(Within("function '" + function.name() + "'", opsets.status()))};
    Level& level =
        levels_.emplace_back(Level{b_.provenance().stem + "/", &source, nullptr, &*opsets});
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
  ASSIGN_OR_RETURN(
      const Opsets opsets,
      ReadOpsets(model.opset_import(), {{"", model.opset_import().empty() ? 1 : kLastOpset}}));
  Builder builder(registry);
  Importer importer(model, directory, device, builder);
  LoadedModel loaded{
      .signatures = {{"serving_default", importer.ImportMain(model.graph(), opsets)}}};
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

std::map<std::string, std::vector<std::string>> ListOps() { return AllOps().List(); }

}  // namespace graphtap::onnx
