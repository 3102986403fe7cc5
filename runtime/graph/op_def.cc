#include "graphtap/runtime/op_def.h"

namespace graphtap {
namespace {

void DeclareAttrs(const OpDef::Types& types, OpDef& op) {
  const auto declare = [&](const std::string& name, AttrValue like) {
    if (!name.empty()) op.attrs.try_emplace(name, OpDef::AttrDef{std::move(like), true});
  };
  declare(types.type_attr, DType::kInvalid);
  declare(types.number_attr, int64_t{0});
  declare(types.list_attr, std::vector<DType>());
}

}  // namespace

OpDef& OpDef::Input(std::string arg_name, const Types& types) {
  DeclareAttrs(types, *this);
  inputs.push_back({std::move(arg_name), types});
  return *this;
}

OpDef& OpDef::Output(std::string arg_name, const Types& types) {
  DeclareAttrs(types, *this);
  outputs.push_back({std::move(arg_name), types});
  return *this;
}

OpDef& OpDef::Attr(const std::string& attr_name, AttrValue default_value) {
  attrs[attr_name] = {std::move(default_value), false};
  return *this;
}

OpDef& OpDef::ForwardsRef() {
  forwards_ref = true;
  return *this;
}

OpDef& OpDef::WritesVariables() {
  writes_variables = true;
  return *this;
}

OpDef& OpDef::ChangesNothing() {
  changes_nothing = true;
  return *this;
}

OpDef& OpDef::Logs() {
  logs = true;
  return ChangesNothing();
}

OpDef& OpDef::Elementwise() {
  is_elementwise = true;
  return *this;
}

OpDef& OpDef::OnlyMovesElements() {
  only_moves_elements = true;
  return *this;
}

OpDef& OpDef::IgnoresElements() {
  ignores_elements = true;
  return *this;
}

OpDef& OpDef::ForwardsInputs() {
  forwards_inputs = true;
  return OnlyMovesElements().IgnoresElements();
}

OpDef& OpDef::NeedsRealInputs() {
  needs_real_inputs = true;
  return *this;
}

OpDef& OpDef::FusesInto(std::string fused_op_name) {
  fused_op = std::move(fused_op_name);
  return *this;
}

OpDef& OpDef::ControlsFlow(Flow part) {
  flow = part;
  return *this;
}

OpDef::Types Repeated(std::string number_attr, OpDef::Types each) {
  each.number_attr = std::move(number_attr);
  return each;
}

OpDef::Types ListOf(std::string list_attr) {
  OpDef::Types types;
  types.list_attr = std::move(list_attr);
  return types;
}

OpDef::Types RefTo(OpDef::Types types) {
  types.is_ref = true;
  return types;
}

}  // namespace graphtap
