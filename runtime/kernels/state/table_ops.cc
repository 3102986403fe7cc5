// Lookup tables.

#include "base/status.h"
#include "graphtap/base/file_system.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/file_access.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/state/table.h"
#include "runtime/kernels/state/vocabulary.h"
#include "runtime/kernels/text/strings.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

KernelOr CreateTable(const KernelSetup& setup) {
  const Node& node = setup.node;
  Table::Spec spec{.key_dtype = node.Get<DType>("key_dtype"),
                   .value_dtype = node.Get<DType>("value_dtype"),
                   .is_mutable = node.op != "HashTableV2"};
  if (!IsOneOf(kIntegerTypes + kStringType, spec.key_dtype)) return NoKernelFor(spec.key_dtype);
  if (!IsOneOf(kAllTypes, spec.value_dtype)) return NoKernelFor(spec.value_dtype);
  if (node.op_def->attrs.contains("value_shape")) {
    ASSIGN_OR_RETURN(const PartialShape shape, node.Attr<PartialShape>("value_shape"));
    if (!shape.dims || shape.dims->size() != 1 || shape.dims->front() < 0) {
      return InvalidArgument("Default value must be a vector, got shape ", shape.ToString());
    }
    spec.value_shape = *shape.dims;
  }
  const std::string name = SharedName(node);
  const auto table = setup.resources.FindOrCreate<Table>(name, spec);
  if (table->spec() != spec) {
    return InvalidArgument("Conflicting key/value dtypes for the shared table '", name, "'");
  }
  return ConstantKernel(Tensor::Scalar<Handle>(table));
}

absl::Status Find(KernelContext& context) {
  ASSIGN_OR_RETURN(const Table* const table, context.input_object<Table>(0));
  return context.SetOutput(0, table->Find(context.input(1), context.input(2)));
}

absl::Status Import(KernelContext& context) {
  ASSIGN_OR_RETURN(Table* const table, context.input_object<Table>(0));
  return table->Import(context.input(1), context.input(2));
}

absl::Status Initialize(KernelContext& context) {
  RETURN_IF_ERROR(CheckRank(context.input(1), 1, "keys"));
  return Import(context);
}

absl::Status Insert(KernelContext& context) {
  ASSIGN_OR_RETURN(Table* const table, context.input_object<Table>(0));
  return table->Insert(context.input(1), context.input(2));
}

absl::Status Remove(KernelContext& context) {
  ASSIGN_OR_RETURN(Table* const table, context.input_object<Table>(0));
  return table->Remove(context.input(1));
}

absl::Status Export(KernelContext& context) {
  ASSIGN_OR_RETURN(const Table* const table, context.input_object<Table>(0));
  const std::vector<OutputType>& outputs = context.node().outputs;
  if (outputs[0].dtype != table->spec().key_dtype ||
      outputs[1].dtype != table->spec().value_dtype) {
    return InvalidArgument("Tkeys and Tvalues are not the dtypes of the table");
  }
  ASSIGN_OR_RETURN(auto entries, table->Export());
  context.set_output(0, std::move(entries.first));
  context.set_output(1, std::move(entries.second));
  return absl::OkStatus();
}

absl::Status Size(KernelContext& context) {
  ASSIGN_OR_RETURN(const Table* const table, context.input_object<Table>(0));
  context.set_output(0, Tensor::Scalar(table->size()));
  return absl::OkStatus();
}

absl::Status ImportVocabulary(const VocabularyFormat& format, absl::string_view contents,
                              Table& table) {
  ASSIGN_OR_RETURN(const auto entries,
                   format.Parse(contents, table.spec().key_dtype, table.spec().value_dtype));
  return table.Import(entries.first, entries.second);
}

KernelOr CreateInitializeFromFile(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const VocabularyFormat format, VocabularyFormat::Of(setup.node));
  return MakeKernel([format, &options = setup.options](KernelContext& context) -> absl::Status {
    ASSIGN_OR_RETURN(Table* const table, context.input_object<Table>(0));
    if (table->spec().is_mutable) return InvalidArgument("Table is not initializable");
    if (table->is_ready()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const absl::string_view name, ReadText(context.input(1), "filename"));
    const std::string path(name);
    RETURN_IF_ERROR(CheckMayRead(path, options));
    ASSIGN_OR_RETURN(const std::string contents, ReadFile(LocalFileSystem(), path, kMaxTextBytes));
    return Within(path, ImportVocabulary(format, contents, *table));
  });
}

}  // namespace

void RegisterTableOps(Registry& registry) {
  const auto table_op = [](absl::string_view name) {
    return PureOp(absl::StrCat(name,
                               "() -> (table_handle: resource); container='', shared_name='', "
                               "use_node_name_sharing=false, key_dtype: type, "
                               "value_dtype: type"));
  };
  registry.Add(table_op("HashTableV2"), CreateTable);
  registry.Add(table_op("MutableHashTableV2"), CreateTable);
  registry.Add(table_op("MutableHashTableOfTensorsV2").Attr("value_shape", PartialShape{Shape()}),
               CreateTable);
  registry.Add(StatefulOp("LookupTableFindV2(table_handle: resource, keys: Tin, "
                          "default_value: Tout) -> (values: Tout)")
                   .ChangesNothing(),
               Stateless(Find));
  registry.Add(StatefulOp("LookupTableImportV2(table_handle: resource, keys: Tin, values: Tout)"),
               Stateless(Import));
  registry.Add(StatefulOp("LookupTableInsertV2(table_handle: resource, keys: Tin, values: Tout)"),
               Stateless(Insert));
  registry.Add(StatefulOp("LookupTableRemoveV2(table_handle: resource, keys: Tin)"),
               Stateless(Remove));
  registry.Add(
      StatefulOp("LookupTableExportV2(table_handle: resource) -> (keys: Tkeys, values: Tvalues)")
          .ChangesNothing(),
      Stateless(Export));
  registry.Add(
      StatefulOp("LookupTableSizeV2(table_handle: resource) -> (size: int64)").ChangesNothing(),
      Stateless(Size));
  registry.Add(StatefulOp("InitializeTableV2(table_handle: resource, keys: Tkey, values: Tval)"),
               Stateless(Initialize));
  registry.Add(StatefulOp("InitializeTableFromTextFileV2(table_handle: resource, filename: string)"
                          "; key_index: int, value_index: int, vocab_size=-1, delimiter='\t', "
                          "offset=0"),
               CreateInitializeFromFile);
}

}  // namespace graphtap
