#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graphtap/runtime/tensor.h"

namespace graphtap {

// Names a function in the graph's library.
struct FunctionName {
  std::string name;
};

using AttrValue = std::variant<bool, int64_t, float, std::string, DType, PartialShape, Tensor,
                               std::vector<int64_t>, std::vector<float>, std::vector<std::string>,
                               std::vector<DType>, std::vector<PartialShape>, FunctionName,
                               std::vector<FunctionName>>;

// Declares an op's inputs, outputs, attributes and traits. The attributes that its arguments name
// are declared with them:
//
//   OpDef("AddN").Input("inputs", Repeated("N", "T")).Output("sum", "T")
struct OpDef {
  // Gives the dtypes of an argument, which can stand for several tensors.
  struct Types {
    Types() = default;
    Types(DType fixed) : dtype(fixed) {}          // NOLINT(google-explicit-constructor)
    Types(const char* attr) : type_attr(attr) {}  // NOLINT(google-explicit-constructor)

    DType dtype = DType::kInvalid;
    std::string type_attr;
    std::string number_attr;
    std::string list_attr;
    bool is_ref = false;
  };
  struct Arg {
    std::string name;
    Types types;
  };
  struct AttrDef {
    AttrValue value;  // This is the default. For a required attribute only its type matters.
    bool is_required = false;
  };

  // The part that an op plays in TensorFlow 1's branches and loops.
  enum class Flow : uint8_t { kNone, kSwitch, kMerge, kEnter, kExit, kNextIteration, kTrigger };

  explicit OpDef(std::string op_name) : name(std::move(op_name)) {}

  OpDef& Input(std::string arg_name, const Types& types);
  OpDef& Output(std::string arg_name, const Types& types);
  OpDef& Attr(const std::string& attr_name, AttrValue default_value);

  // Output 0 is a reference whenever input 0 is one. The kernel may only forward that input.
  OpDef& ForwardsRef();
  // The op may change a variable that it is given, so that variable cannot count as a constant.
  OpDef& WritesVariables();
  // The op is not pure, but a later step cannot tell that it ran.
  OpDef& ChangesNothing();
  // The op prints or asserts, so users should hear if it is pruned.
  OpDef& Logs();

  // The traits below let the runtime do more with an op. An op without them is still run correctly.

  // Each element of the result depends only on the inputs' elements in the same place, after
  // broadcasting. So a pass may run the op on transposed inputs.
  OpDef& Elementwise();
  // The outputs hold only numbers that the op was given, or zeros. So check_numerics need not scan
  // them, and follows a NaN back through the op.
  OpDef& OnlyMovesElements();
  // The kernel passes tensors on or reads their shapes, and never touches an element. So it may be
  // given tensors that are on a GPU.
  OpDef& IgnoresElements();
  // Each output is the input with the same index, so a pass may remove the op. This implies the two
  // traits above.
  OpDef& ForwardsInputs();
  // Running the op on made-up zeros would mislead or do harm, because its shapes or indices depend
  // on its inputs' values, or it waits, or it uses files. So Inspect() does not run it.
  OpDef& NeedsRealInputs();
  // The op is a product or a convolution, and `fused_op_name` does the same and then the ops in its
  // `fused_ops` attribute. A fused op names itself.
  OpDef& FusesInto(std::string fused_op_name);
  // The op is one of TensorFlow 1's control-flow ops, which the executor treats specially.
  OpDef& ControlsFlow(Flow part);

  std::string name;
  std::vector<Arg> inputs;
  std::vector<Arg> outputs;
  std::map<std::string, AttrDef> attrs;
  bool forwards_ref = false;
  bool logs = false;
  bool writes_variables = false;
  bool changes_nothing = false;
  bool is_pure = false;  // Its outputs depend on its inputs alone, and it has no other effect.
  absl::Status status;   // This is an error if the signature could not be read.
  bool is_elementwise = false;
  bool only_moves_elements = false;
  bool ignores_elements = false;
  bool forwards_inputs = false;
  bool needs_real_inputs = false;
  Flow flow = Flow::kNone;
  std::string fused_op;
};

// These make an op from its signature. Passes may fold, merge and drop a pure op, and never a
// stateful one.
//
//   PureOp("Pack(values: N*T) -> (output: T); axis=0")
//   StatefulOp("SaveV2(prefix: string, names: string, slices: string, tensors: dtypes...)")
//
// An argument's type is a dtype or an attribute, as in `int32` or `T`. `N*T` repeats it, `T...` is
// one tensor for each dtype in a list, and `&T` is a reference. After the semicolon, an attribute
// is `name=default`, as in `true`, `3`, `0.5`, `'NHWC'`, `int64` or `[1,1]`, or `name: kind` if it
// is required, or `name: kind?` if it defaults to nothing. The kinds are bool, int, float, string,
// type, shape, tensor and func, and the lists ints, floats, strings, types, shapes and funcs.
OpDef PureOp(absl::string_view signature);
OpDef StatefulOp(absl::string_view signature);

// Declares as many tensors as the int attribute `number_attr` says.
OpDef::Types Repeated(std::string number_attr, OpDef::Types each);

// Declares one tensor for each dtype in the attribute `list_attr`.
OpDef::Types ListOf(std::string list_attr);

// Declares a reference to a variable.
OpDef::Types RefTo(OpDef::Types types);

}  // namespace graphtap
