#include "daemon/messages/kserve/triton_model.h"

#include "daemon/messages/call.h"
#include "daemon/messages/kserve/datatypes.h"
#include "daemon/messages/plain_tensor.h"

namespace graphtap {
namespace {

absl::Status CheckEntry(const auto& entry, const Ports& ports, bool is_batched) {
  const auto port = std::ranges::find(ports, entry.name(), &Port::key);
  if (port == ports.end()) return InvalidArgument("the model has only ", ListKeys(ports));
  const inference::DataType type = DatatypeOf(PlainType(port->dtype)).in_config;
  if (entry.data_type() != inference::TYPE_INVALID && entry.data_type() != type)
    return InvalidArgument("in the model it is ", inference::DataType_Name(type));

  const auto& dims = entry.has_reshape() ? entry.reshape().shape() : entry.dims();
  Shape listed(is_batched ? 1 : 0, -1);
  listed.insert(listed.end(), dims.begin(), dims.end());
  const PartialShape declared = PlainShape(port->dtype, port->shape);
  const auto agree = [](int64_t a, int64_t b) { return a == b || a < 0 || b < 0; };
  // A TensorFlow model may work on other ranks than it declares, so only sizes are compared.
  if (!declared.dims || declared.dims->size() != listed.size() ||
      std::ranges::equal(*declared.dims, listed, agree))
    return absl::OkStatus();
  return InvalidArgument("its shape is ", ShapeText(listed), ", and in the model ",
                         declared.ToString());
}

}  // namespace

absl::Status TritonModel::CheckDescribes(const Ports& inputs, const Ports& outputs) const {
  const bool is_batched = config.max_batch_size() > 0;
  for (const inference::ModelInput& input : config.input())
    RETURN_IF_ERROR(Within("input '" + input.name() + "'", CheckEntry(input, inputs, is_batched)));
  for (const inference::ModelOutput& output : config.output())
    RETURN_IF_ERROR(
        Within("output '" + output.name() + "'", CheckEntry(output, outputs, is_batched)));
  return absl::OkStatus();
}

}  // namespace graphtap
