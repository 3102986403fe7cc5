#pragma once

namespace graphtap {

// A text graph. "y" is twice the vector "x", which it prints, and fails if x has a NaN. "two" needs
// no feed.
inline constexpr const char* kDoublerGraph = R"(
  node { name: "x" op: "Placeholder"
         attr { key: "dtype" value { type: DT_FLOAT } }
         attr { key: "shape" value { shape { dim { size: -1 } } } } }
  node { name: "two" op: "Const"
         attr { key: "dtype" value { type: DT_FLOAT } }
         attr { key: "value" value { tensor { dtype: DT_FLOAT float_val: 2 } } } }
  node { name: "print" op: "Print" input: ["x", "x"]
         attr { key: "T" value { type: DT_FLOAT } }
         attr { key: "U" value { list { type: DT_FLOAT } } } }
  node { name: "check" op: "CheckNumerics" input: "print"
         attr { key: "T" value { type: DT_FLOAT } }
         attr { key: "message" value { s: "x" } } }
  node { name: "y" op: "Mul" input: ["check", "two"]
         attr { key: "T" value { type: DT_FLOAT } } }
)";

}  // namespace graphtap
