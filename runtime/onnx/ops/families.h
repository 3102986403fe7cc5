// One function for each file of translations, and what those files share.
#pragma once

#include <optional>

#include "runtime/onnx/op_table.h"

namespace graphtap::onnx {

// These add ONNX's own ops.
void AddAttentionOps(OpTable& table);
void AddControlOps(OpTable& table);
void AddIndexOps(OpTable& table);
void AddLayerOps(OpTable& table);
void AddLossOps(OpTable& table);
void AddMathOps(OpTable& table);
void AddQuantizeOps(OpTable& table);
void AddRandomOps(OpTable& table);
void AddRecurrentOps(OpTable& table);
void AddSamplingOps(OpTable& table);
void AddSequenceOps(OpTable& table);
void AddShapeOps(OpTable& table);
void AddSignalOps(OpTable& table);
void AddTextOps(OpTable& table);
void AddWindowOps(OpTable& table);

// These add the ops of ai.onnx.ml.
void AddEncoderOps(OpTable& table);
void AddPredictorOps(OpTable& table);
void AddTreeOps(OpTable& table);

// These add the ops of com.microsoft.
void AddFusedAttentionOps(OpTable& table);
void AddFusedOps(OpTable& table);
void AddFusedQuantizeOps(OpTable& table);
void AddTokenizerOp(OpTable& table);

// This adds the ops of the domain graphtap.
void AddLoggingOps(OpTable& table);

// Returns the length of a list with at most one number for each axis, or -1 if only a step can
// tell.
int Length(const Sym& vector);

// Pads `x`, or cuts it where an amount is negative. `amounts` has those before each of `axes`, then
// those after.
Sym PadOrCut(const SourceNode& node, const Sym& x, const Sym& amounts, const Sym& axes,
             const std::function<Sym(const Sym& x, const Sym& paddings)>& pad);

// Pads the end of an axis with `filler`, or with zeros, or cuts it, so that it has that length.
Sym Fitted(const SourceNode& node, const Sym& x, const Sym& axis, const Sym& length,
           const Sym& filler = {});

// These collect what a loop gives in each iteration.
Sym NewList(Builder& b, DType dtype);
Sym StackList(const Sym& list, DType dtype, const PartialShape& element = {});

// Calls `body` with each number below `count` and the states. It returns the next states and then
// `list_count` items. The result has the last states, and then a sequence of each item.
Syms ForEach(const Sym& count, const Syms& states, size_t list_count,
             const std::function<Syms(const Sym& turn, const Syms& states)>& body);

// These put a value into an optional, and take it out.
Sym Wrapped(const Sym& value);
Sym Unwrapped(const Sym& optional);

// Returns a map's keys and its values.
Syms EntriesOf(const Sym& map);

// Applies the activation that a recurrent or a fused op names. `next` gives each parameter that the
// activation takes, where 0 is alpha and 1 is beta.
Sym Activated(const SourceNode& node, const std::string& name, const Sym& x,
              const std::function<std::optional<float>(int which)>& next);

// Rounds to the values of a type, which may be a narrow one.
Sym RoundedTo(const SourceNode& node, const Sym& x, const ValueType& type);

// These serve the predictors of ai.onnx.ml. FeatureRows() makes one row of a vector. Classify()
// returns the labels and the scores, and takes a single column as the score of the second class.
Sym FeatureRows(const Sym& x);
Sym PostTransformed(const SourceNode& node, const Sym& scores, const std::string& how);
Syms Classify(const SourceNode& node, Sym scores, bool has_one_column, bool are_probabilities);

}  // namespace graphtap::onnx
