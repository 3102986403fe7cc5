// First-in, first-out queues. A padding queue differs only in that sizes may be unknown.

#include "base/status.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/state/queue.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

KernelOr CreateQueue(const KernelSetup& setup) {
  const Node& node = setup.node;
  const bool pads = node.op == "PaddingFIFOQueueV2";
  ASSIGN_OR_RETURN(const auto shapes, node.Attr<std::vector<PartialShape>>("shapes"));
  Queue::Spec spec{.dtypes = node.Get<std::vector<DType>>("component_types"),
                   .capacity = node.Get<int64_t>("capacity")};
  if (spec.dtypes.empty() || (shapes.size() != spec.dtypes.size() && (pads || !shapes.empty()))) {
    return InvalidArgument("a queue cannot have ", spec.dtypes.size(), " component types and ",
                           shapes.size(), " shapes");
  }
  for (const DType dtype : spec.dtypes) {
    // A queue that held its own handle would never be freed.
    if (StorageType(dtype) == DType::kResource) return NoKernelFor(dtype);
  }
  for (const PartialShape& shape : shapes) {
    if (!shape.dims || (!pads && std::ranges::count(*shape.dims, -1) > 0)) {
      return InvalidArgument("the shape ", shape.ToString(), " is not fully defined");
    }
    spec.shapes.push_back(shape.dims);
  }
  spec.shapes.resize(spec.dtypes.size());
  const std::string name = SharedName(node);
  const auto queue = setup.resources.FindOrCreate<Queue>(name, name, spec);
  if (queue->spec() != spec) {
    return InvalidArgument("Shared queue '", name, "' has other types, shapes or capacity");
  }
  return ConstantKernel(Tensor::Scalar<Handle>(queue));
}

// Returns the queue of input 0, if it has the dtypes that the node expects.
absl::StatusOr<Queue*> FindQueue(const KernelContext& context, const auto& dtypes,
                                 const auto& projection) {
  ASSIGN_OR_RETURN(Queue* const queue, context.input_object<Queue>(0));
  if (std::ranges::equal(queue->spec().dtypes, dtypes, {}, {}, projection)) return queue;
  return InvalidArgument("Signature mismatch: the queue has other component types");
}

// With `is_batch`, each row of the inputs is an element.
absl::Status Enqueue(KernelContext& context, bool is_batch) {
  ASSIGN_OR_RETURN(
      Queue* const queue,
      FindQueue(context, std::span(context.node().input_dtypes).subspan(1), std::identity()));
  const Tensor& first = context.input(1);
  std::vector<Shape> shapes;
  for (int i = 1; i < context.input_count(); ++i) {
    const Shape& shape = context.input(i).shape();
    if (is_batch && (shape.empty() || shape[0] != first.dim(0))) {
      return InvalidArgument("All input tensors must have the same size in the 0th dimension.");
    }
    shapes.emplace_back(shape.begin() + (is_batch ? 1 : 0), shape.end());
    if (const PartialShape wanted{queue->spec().shapes[i - 1]}; !wanted.Admits(shapes.back())) {
      return InvalidArgument("Shape mismatch in tuple component ", i - 1, ". Expected ",
                             wanted.ToString(), ", got ", ShapeText(shapes.back()));
    }
  }
  const auto make = [&](int64_t row) -> absl::StatusOr<Queue::Element> {
    Queue::Element element;
    for (int i = 1; i < context.input_count(); ++i) {
      Tensor& component = element.emplace_back(context.input(i));
      if (!is_batch) continue;
      ASSIGN_OR_RETURN(component, Tensor::Allocate(component.dtype(), shapes[i - 1]));
      CopyElements(context.input(i), row * component.size(), component, 0, component.size());
    }
    return element;
  };
  return queue->Enqueue(context, is_batch ? first.dim(0) : 1, make);
}

absl::Status DequeueOne(KernelContext& context) {
  ASSIGN_OR_RETURN(Queue* const queue,
                   FindQueue(context, context.node().outputs, &OutputType::dtype));
  ASSIGN_OR_RETURN(auto elements, queue->Dequeue(context, 1, 1));
  for (int i = 0; i < std::ssize(elements[0]); ++i)
    context.set_output(i, std::move(elements[0][i]));
  return absl::OkStatus();
}

// Returns one component of each element, padded with zeros to the size of the largest.
absl::StatusOr<Tensor> Stack(const Queue::Spec& spec, std::span<const Queue::Element> elements,
                             int component) {
  Shape shape = {std::ssize(elements)};
  for (const int64_t size : *spec.shapes[component]) shape.push_back(std::max<int64_t>(size, 0));
  for (const Queue::Element& element : elements) {
    for (int axis = 0; axis < element[component].rank(); ++axis) {
      shape[axis + 1] = std::max(shape[axis + 1], element[component].dim(axis));
    }
  }
  ASSIGN_OR_RETURN(Tensor batch, Zeros(spec.dtypes[component], shape));
  View row = RowMajor(Shape(shape.begin() + 1, shape.end()));
  for (const Queue::Element& element : elements) {
    const Tensor& tensor = element[component];
    CopyBlock(tensor.shape(), tensor, RowMajor(tensor.shape()), batch, row);
    row.offset += Product(shape, 1);
  }
  return batch;
}

absl::Status DequeueBatch(KernelContext& context, bool may_be_short) {
  ASSIGN_OR_RETURN(Queue* const queue,
                   FindQueue(context, context.node().outputs, &OutputType::dtype));
  ASSIGN_OR_RETURN(const int64_t count, ReadIndex(context.input(1), "n"));
  if (count < 0) return InvalidArgument("DequeueManyOp requested ", count, " < 0 elements");
  if (!queue->spec().shapes[0]) {
    return InvalidArgument("FIFOQueue's DequeueMany and DequeueUpTo require the components to ",
                           "have specified shapes.");
  }
  ASSIGN_OR_RETURN(const auto elements, queue->Dequeue(context, count, may_be_short ? 1 : count));
  for (int i = 0; i < std::ssize(queue->spec().dtypes); ++i) {
    RETURN_IF_ERROR(context.SetOutput(i, Stack(queue->spec(), elements, i)));
  }
  return absl::OkStatus();
}

KernelOr CreateClose(const KernelSetup& setup) {
  const bool cancels = setup.node.Get<bool>("cancel_pending_enqueues");
  return MakeKernel([cancels](KernelContext& context) -> absl::Status {
    ASSIGN_OR_RETURN(Queue* const queue, context.input_object<Queue>(0));
    return queue->Close(cancels);
  });
}

template <auto Property>
absl::Status Report(KernelContext& context) {
  ASSIGN_OR_RETURN(const Queue* const queue, context.input_object<Queue>(0));
  context.set_output(0, Tensor::Scalar((queue->*Property)()));
  return absl::OkStatus();
}

void AddWaitingOp(Registry& registry, absl::string_view signature,
                  absl::Status (*compute)(KernelContext&)) {
  registry.Add(StatefulOp(absl::StrCat(signature, "; timeout_ms=-1")).NeedsRealInputs(),
               [compute](const KernelSetup& setup) -> KernelOr {
                 if (setup.node.Get<int64_t>("timeout_ms") == -1) return MakeKernel(compute);
                 return InvalidArgument("Timeout not supported yet.");
               });
}

}  // namespace

void RegisterQueueOps(Registry& registry) {
  for (const char* const name : {"FIFOQueueV2", "PaddingFIFOQueueV2"}) {
    registry.Add(StatefulOp(absl::StrCat(name,
                                         "() -> (handle: resource); component_types: types, "
                                         "shapes: shapes?, capacity=-1, container='', "
                                         "shared_name=''"))
                     .NeedsRealInputs(),
                 CreateQueue);
  }
  AddWaitingOp(registry, "QueueEnqueueV2(handle: resource, components: Tcomponents...)",
               [](KernelContext& context) { return Enqueue(context, /*is_batch=*/false); });
  AddWaitingOp(registry, "QueueEnqueueManyV2(handle: resource, components: Tcomponents...)",
               [](KernelContext& context) { return Enqueue(context, /*is_batch=*/true); });
  AddWaitingOp(registry, "QueueDequeueV2(handle: resource) -> (components: component_types...)",
               DequeueOne);
  AddWaitingOp(
      registry,
      "QueueDequeueManyV2(handle: resource, n: int32) -> (components: component_types...)",
      [](KernelContext& context) { return DequeueBatch(context, /*may_be_short=*/false); });
  AddWaitingOp(registry,
               "QueueDequeueUpToV2(handle: resource, n: int32) -> (components: component_types...)",
               [](KernelContext& context) { return DequeueBatch(context, /*may_be_short=*/true); });
  registry.Add(
      StatefulOp("QueueCloseV2(handle: resource); cancel_pending_enqueues=false").NeedsRealInputs(),
      CreateClose);
  registry.Add(StatefulOp("QueueSizeV2(handle: resource) -> (size: int32)").NeedsRealInputs(),
               Stateless(Report<&Queue::size>));
  registry.Add(
      StatefulOp("QueueIsClosedV2(handle: resource) -> (is_closed: bool)").NeedsRealInputs(),
      Stateless(Report<&Queue::is_closed>));
}

}  // namespace graphtap
