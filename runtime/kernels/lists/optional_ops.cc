// Optionals, in which the branches of an If hand their intermediate values to its gradient.

#include "runtime/kernels/families.h"
#include "runtime/kernels/lists/container.h"
#include "runtime/kernels/with_attrs.h"

namespace graphtap {
namespace {

class Optional final : public Container {
 public:
  static constexpr absl::string_view kKind = "optional";

  // Returns the optional's tensors, of which there are none if it has no value.
  const std::vector<Tensor>& components() const { return components_; }

  absl::Status Append(Tensor component) {
    RETURN_IF_ERROR(NoteNesting(component));
    components_.push_back(std::move(component));
    return absl::OkStatus();
  }

  absl::StatusOr<Handle> ZeroedCopy() const override {
    auto copy = std::make_shared<Optional>(*this);
    for (Tensor& component : copy->components_) {
      ASSIGN_OR_RETURN(component, Zeroed(component));
    }
    return copy;
  }

  absl::StatusOr<Handle> Plus(const Container& other) const override {
    const auto* const optional = dynamic_cast<const Optional*>(&other);
    if (optional == nullptr || optional->components_.size() != components_.size()) {
      return InvalidArgument("an optional can only be added to one with as many components");
    }
    auto sum = std::make_shared<Optional>();
    for (size_t i = 0; i < components_.size(); ++i) {
      ASSIGN_OR_RETURN(Tensor component, Summed(components_[i], optional->components_[i]));
      RETURN_IF_ERROR(sum->Append(std::move(component)));
    }
    return sum;
  }

 private:
  std::vector<Tensor> components_;
};

absl::Status FromInputs(KernelContext& context) {
  auto optional = std::make_shared<Optional>();
  for (int i = 0; i < context.input_count(); ++i)
    RETURN_IF_ERROR(optional->Append(context.input(i)));
  return SetHandle(context, 0, std::move(optional));
}

absl::Status HasValue(KernelContext& context) {
  ASSIGN_OR_RETURN(const Optional* const optional, context.input_object<Optional>(0));
  return context.SetOutput(0, Tensor::Scalar(!optional->components().empty()));
}

absl::Status GetValue(KernelContext& context, const std::vector<PartialShape>& shapes) {
  ASSIGN_OR_RETURN(const Optional* const optional, context.input_object<Optional>(0));
  const std::vector<Tensor>& components = optional->components();
  const std::vector<OutputType>& outputs = context.node().outputs;
  if (components.empty()) return InvalidArgument("The given optional does not have a value.");
  if (components.size() != outputs.size() || components.size() != shapes.size()) {
    return InvalidArgument("The given optional has ", components.size(), " components, expected ",
                           outputs.size(), " types and ", shapes.size(), " shapes");
  }
  for (int i = 0; i < std::ssize(components); ++i) {
    const Tensor& component = components[i];
    if (component.dtype() != outputs[i].dtype || !shapes[i].Admits(component.shape())) {
      return InvalidArgument("component ", i, " of the optional is ", DTypeName(component.dtype()),
                             ShapeText(component.shape()), ", not ", DTypeName(outputs[i].dtype),
                             shapes[i].ToString());
    }
    context.set_output(i, component);
  }
  return absl::OkStatus();
}

}  // namespace

void RegisterOptionalOps(Registry& registry) {
  registry.Add(PureOp("OptionalFromValue(components: Toutput_types...) -> (optional: variant)"),
               Stateless(FromInputs));
  registry.Add(PureOp("OptionalNone() -> (optional: variant)"), Stateless(FromInputs));
  registry.Add(PureOp("OptionalHasValue(optional: variant) -> (has_value: bool)"),
               Stateless(HasValue));
  registry.Add(PureOp("OptionalGetValue(optional: variant) -> (components: output_types...); "
                      "output_shapes: shapes"),
               WithAttrs(GetValue, "output_shapes"));
}

}  // namespace graphtap
