#include "runtime/device/placement.h"

#include <absl/strings/strip.h>

#include "runtime/device/assert_guards.h"
#include "runtime/device/ops/table.h"

namespace graphtap::gpu {
namespace {

// Where a tensor is, or must be.
enum class Side : uint8_t { kHost, kDevice, kEither };

bool CanMove(const OutputType& type) { return FitsDevice(type.dtype) && !type.is_ref; }

// Returns whether the op only hands tensors on, or looks only at their shapes.
bool IgnoresElements(const Operation& op) {
  return op.Has(&OpDef::ignores_elements) || op.flow != Flow::kNone || !op.callees.empty();
}

bool IsIf(const Operation& op) { return absl::StripPrefix(op.op, "Stateless") == "If"; }

class Placer {
 public:
  Placer(Body& body, const PlacementOptions& options, DeviceContext& device_context)
      : body_(body), options_(options), device_context_(device_context) {}

  absl::Status Place() {
    for (int id = 0, count = body_.size(); id < count; ++id) {
      Operation& op = body_[id];
      if (op.runs()) {
        op.role = ChooseRole(op);
        for (size_t i = 0; i < op.inputs.size(); ++i) {
          ASSIGN_OR_RETURN(op.inputs[i], CopyIfNeeded(op.inputs[i], Needs(op, i)));
        }
      }
      NoteOutputs(id);
      order_.push_back(id);
    }
    for (TensorId& result : body_.results) {
      if (options_.caller == PlacementOptions::Caller::kOp || SideOf(result) == Side::kHost)
        continue;
      const bool can_wait = options_.caller == PlacementOptions::Caller::kUser &&
                            !copies_.contains({result, kCopyToHost});
      result = CopyOf(result, can_wait ? kCopyResult : kCopyToHost);
    }
    body_.Reorder(order_);
    body_.Sweep();
    return absl::OkStatus();
  }

 private:
  Side SideOf(TensorId id) const {
    const auto found = sides_.find(id);
    return found == sides_.end() ? Side::kHost : found->second;
  }

  bool IsReport(const Operation& op) const {
    if (op.op == "Assert") return options_.defers_reports;
    if (IsIf(op)) return options_.defers_reports && IsAssertGuard(op);
    return op.op == "Print" || op.op == "PrintV2" || op.op == "StringFormat" ||
           op.op == "CheckNumerics";
  }

  bool HasDeviceKernel(const Operation& op) const {
    const auto found = AllDeviceOps().find(op.op);
    // A kernel that a program has registered for the GPU is given tensors on the host.
    if (found == AllDeviceOps().end() ||
        options_.registry.FindKernel(op.op, Device::kGpu) != nullptr)
      return false;
    const auto fits = [](const OutputType& type) { return FitsDevice(type.dtype); };
    return std::ranges::all_of(op.outputs, fits) &&
           (found->second.accepts == nullptr || found->second.accepts(op));
  }

  Role ChooseRole(const Operation& op) const {
    if (IsReport(op))
      return op.op == "StringFormat" && !IsOnlyReported(op) ? Role::kFormat : Role::kReport;
    // A tap finds out for itself where its tensor is.
    if (IgnoresElements(op) || op.op == "_Tap") return Role::kAnywhere;
    return HasDeviceKernel(op) && GainsFromDevice(op) ? Role::kDevice : Role::kHost;
  }

  bool IsOnlyReported(const Operation& op) const {
    return options_.defers_reports && std::ranges::all_of(op.readers, [&](int id) {
             return id != Body::kResult && (body_[id].op == "PrintV2" || body_[id].op == "Assert");
           });
  }

  bool GainsFromDevice(const Operation& op) const {
    const auto is_on_device = [&](TensorId input) { return SideOf(input) == Side::kDevice; };
    const bool has_reals = std::ranges::any_of(op.input_dtypes, IsReal) ||
                           std::ranges::any_of(op.outputs, IsReal, &OutputType::dtype);
    // Most bools come from shapes, and belong with them.
    if (!has_reals) return op.op_def->is_pure && std::ranges::any_of(op.inputs, is_on_device);
    // So a variable that is only restored, saved or fetched never leaves the host.
    if (op.op == "Assign" || op.op == "AssignVariableOp")
      return SideOf(op.inputs[1]) != Side::kHost;
    return op.op != "ReadVariableOp" || std::ranges::any_of(op.readers, [&](int id) {
             return id != Body::kResult && (HasDeviceKernel(body_[id]) ||
                                            IgnoresElements(body_[id]) || IsReport(body_[id]));
           });
  }

  Side Needs(const Operation& op, size_t input) const {
    if (op.role == Role::kDevice) return Side::kDevice;
    if (op.role == Role::kHost) return Side::kHost;
    // The host chooses the branch, so it needs the condition.
    const bool is_condition = (op.flow == Flow::kSwitch && input == 1) || (IsIf(op) && input == 0);
    return op.role == Role::kAnywhere && is_condition ? Side::kHost : Side::kEither;
  }

  absl::StatusOr<TensorId> CopyIfNeeded(TensorId id, Side side) {
    if (side == Side::kEither || !CanMove(body_[id.node].outputs[id.output]) || SideOf(id) == side)
      return id;
    if (side == Side::kHost) return CopyOf(id, kCopyToHost);
    if (body_[id.node].is_constant() && !copies_.contains({id, kCopyToDevice})) {
      ASSIGN_OR_RETURN(Tensor value, device_context_.Upload(body_[id.node].constant, nullptr));
      const TensorId copy = body_.AddConstant(std::move(value));
      body_[copy.node].name = body_[id.node].name;
      body_[copy.node].last_name = body_[id.node].last_name;
      Remember(id, kCopyToDevice, copy);
    }
    return CopyOf(id, kCopyToDevice);
  }

  TensorId CopyOf(TensorId id, absl::string_view how) {
    static const OpDef kCopy = PureOp("_Copy(input: T) -> (output: T)");
    if (!copies_.contains({id, how})) {
      const Operation& source = body_[id.node];
      const DType dtype = source.outputs[id.output].dtype;
      Operation copy{{.name = source.name,
                      .op = how,
                      .inputs = {id},
                      .op_def = &kCopy,
                      .is_typed = true,
                      .input_dtypes = {dtype},
                      .outputs = {{dtype}},
                      .origin = source.origin}};
      copy.may_be_dead = source.may_be_dead;
      copy.role = Role::kCopy;
      Remember(id, how, {body_.Add(std::move(copy))});
    }
    return copies_.at({id, how});
  }

  void Remember(TensorId id, absl::string_view how, TensorId copy) {
    copies_[{id, how}] = copy;
    order_.push_back(copy.node);
  }

  void NoteOutputs(int id) {
    const Operation& op = body_[id];
    for (int i = 0; i < std::ssize(op.outputs); ++i) {
      if (!CanMove(op.outputs[i])) continue;
      Side& side = sides_[{id, i}];
      if (op.is_parameter) {
        side = options_.caller == PlacementOptions::Caller::kUser ? Side::kHost : Side::kEither;
      } else if (op.role == Role::kHost || op.role == Role::kDevice) {
        side = op.role == Role::kHost ? Side::kHost : Side::kDevice;
      } else if (op.flow == Flow::kMerge || !op.callees.empty()) {
        side = Side::kEither;
      } else {
        side = SideOf(op.inputs[op.op == "IdentityN" ? i : 0]);
      }
    }
  }

  Body& body_;
  const PlacementOptions& options_;
  DeviceContext& device_context_;
  std::map<TensorId, Side> sides_;
  std::map<std::pair<TensorId, absl::string_view>, TensorId> copies_;
  std::vector<int> order_;
};

// Marks the ops whose results only reports read, so that the rest of the step need not wait for
// them.
void MarkSideStreamOps(Body& body) {
  for (int id = body.size() - 1; id >= 0; --id) {
    Operation& op = body[id];
    if (!op.runs() || !op.op_def->is_pure || op.flow != Flow::kNone) continue;
    if (op.role != Role::kAnywhere &&
        (op.role != Role::kDevice || AllDeviceOps().find(op.op)->second.uses_library)) {
      continue;
    }
    op.on_side_stream = std::ranges::all_of(op.readers, [&](int reader_id) {
      if (reader_id == Body::kResult) return false;
      const Operation& reader = body[reader_id];
      const bool hands_it_on = (reader.op == "Print" || reader.op == "CheckNumerics") &&
                               reader.inputs[0].node == id && !reader.readers.empty();
      return reader.on_side_stream || (reader.role == Role::kReport && !hands_it_on);
    });
  }
}

}  // namespace

absl::Status Place(Body& body, const PlacementOptions& options, DeviceSession& device) {
  RETURN_IF_ERROR(device.Run([&](DeviceContext& device_context) {
    return Placer(body, options, device_context).Place();
  }));
  if (options.defers_reports) MarkSideStreamOps(body);
  return absl::OkStatus();
}

}  // namespace graphtap::gpu
