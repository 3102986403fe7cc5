// Non-max suppression: the best-scoring boxes, less those that overlap a better one.

#include <cmath>

#include "base/status.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/array/metered_vector.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/with_attrs.h"

namespace graphtap {
namespace {

struct Box {
  // Makes a box from two opposite corners.
  static Box Of(const float* corners) {
    const auto [top, bottom] = std::minmax(corners[0], corners[2]);
    const auto [left, right] = std::minmax(corners[1], corners[3]);
    return {top, left, bottom, right};
  }

  float area() const { return (bottom - top) * (right - left); }

  float top;
  float left;
  float bottom;
  float right;
};

float IntersectionOverUnion(const Box& a, const Box& b) {
  if (a.area() <= 0 || b.area() <= 0) return 0;
  const float shared = std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0.0F) *
                       std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0.0F);
  return shared / (a.area() + b.area() - shared);
}

struct Candidate {
  const float* corners = nullptr;
  float score = 0;
  int64_t index = 0;     // This is its place among the scores.
  int64_t compared = 0;  // Its score allows for this many of the chosen boxes.
};

bool IsWorse(const Candidate& a, const Candidate& b) {
  return a.score != b.score ? a.score < b.score : a.index > b.index;
}

using Candidates = MeteredVector<Candidate>;

struct Rules {
  int64_t max_count = 0;
  float max_overlap = 0;
  float score_to_beat = std::numeric_limits<float>::lowest();
  float sigma = 0;  // If positive, an overlap lowers a score and does not rule a box out.
};

// Lowers the score for boxes chosen since it was last seen. Returns whether it is still in play.
bool Rescore(Candidate& candidate, std::span<const Candidate> chosen, const Rules& rules) {
  const Box box = Box::Of(candidate.corners);
  for (int64_t i = std::ssize(chosen); i-- > candidate.compared;) {
    const float overlap = IntersectionOverUnion(box, Box::Of(chosen[i].corners));
    if (rules.sigma > 0) {
      candidate.score *= std::exp(-0.5F / rules.sigma * overlap * overlap);
    } else if (overlap > rules.max_overlap) {
      return false;
    }
    if (!(candidate.score > rules.score_to_beat)) return false;
  }
  candidate.compared = std::ssize(chosen);
  return true;
}

// Adds the best of `count` candidates to `chosen`. They do not compete with those already there.
absl::Status Choose(const KernelContext& context, const Rules& rules, int64_t count,
                    absl::FunctionRef<Candidate(int64_t)> candidate, Candidates& chosen) {
  Candidates storage;
  RETURN_IF_ERROR(storage.Resize(count));
  Candidate* const heap = storage.items().data();
  Candidate* end = heap;
  for (int64_t i = 0; i < count; ++i) {
    *end = candidate(i);
    if (end->score > rules.score_to_beat) ++end;
  }
  std::make_heap(heap, end, IsWorse);
  const int64_t first = chosen.size();
  while (end != heap && chosen.size() - first < rules.max_count) {
    std::pop_heap(heap, end--, IsWorse);
    const float score = end->score;
    if (!Rescore(*end, chosen.items().subspan(first), rules)) continue;
    if (end->score != score) {
      std::push_heap(heap, ++end, IsWorse);
      continue;
    }
    RETURN_IF_ERROR(context.CheckNotStopped());  // The time is quadratic in the boxes.
    RETURN_IF_ERROR(chosen.Resize(chosen.size() + 1));
    chosen.items().back() = *end;
  }
  return absl::OkStatus();
}

// Reads the rules from input 2 and from the inputs from `first_threshold` on, as far as the op has
// them.
absl::StatusOr<Rules> ReadRules(const KernelContext& context, int first_threshold) {
  Rules rules;
  ASSIGN_OR_RETURN(rules.max_count, ReadCount(context.input(2), "max_output_size"));
  const std::array thresholds = {&rules.max_overlap, &rules.score_to_beat, &rules.sigma};
  for (int i = first_threshold; i < context.input_count(); ++i) {
    RETURN_IF_ERROR(CheckRank(context.input(i), 0, context.node().op_def->inputs[i].name));
    ASSIGN_OR_RETURN(const Tensor value, CastTo(context.input(i), DType::kFloat));
    *thresholds[i - first_threshold] = value.values<float>()[0];
  }
  if (!(rules.max_overlap >= 0 && rules.max_overlap <= 1)) {
    return InvalidArgument("iou_threshold must be in [0, 1]");
  }
  if (!(rules.sigma >= 0)) return InvalidArgument("soft_nms_sigma_val must be >= 0");
  return rules;
}

// After the indices, later versions give the scores, and then how many boxes were chosen.
absl::Status Suppress(KernelContext& context, bool pads) {
  ASSIGN_OR_RETURN(const Tensor boxes, CastTo(context.input(0), DType::kFloat));
  ASSIGN_OR_RETURN(const Tensor scores, CastTo(context.input(1), DType::kFloat));
  if (scores.rank() != 1 || boxes.shape() != Shape{scores.size(), 4}) {
    return InvalidArgument("boxes and scores must have shapes [n,4] and [n], not ",
                           ShapeText(boxes.shape()), " and ", ShapeText(scores.shape()));
  }
  ASSIGN_OR_RETURN(const Rules rules, ReadRules(context, 3));
  Candidates chosen;
  const auto candidate = [&](int64_t i) {
    return Candidate{&boxes.values<float>()[4 * i], scores.values<float>()[i], i};
  };
  RETURN_IF_ERROR(Choose(context, rules, scores.size(), candidate, chosen));
  ASSIGN_OR_RETURN(Indices indices, Indices::Zeros({pads ? rules.max_count : chosen.size()}));
  ASSIGN_OR_RETURN(Tensor new_scores, Zeros(DType::kFloat, indices.shape()));
  for (int64_t i = 0; i < chosen.size(); ++i) {
    indices.mutable_data()[i] = chosen[i].index;
    new_scores.mutable_values<float>()[i] = chosen[i].score;
  }
  const int last = static_cast<int>(context.node().outputs.size()) - 1;
  if (last > 0) RETURN_IF_ERROR(SetIndices(context, last, {}, Shape{chosen.size()}));
  if (last > 1) RETURN_IF_ERROR(context.SetOutput(1, CastTo(new_scores, context.input(1).dtype())));
  return SetIndices(context, 0, indices);
}

absl::Status SuppressWithoutPadding(KernelContext& context) { return Suppress(context, false); }

// Returns the boxes of one image, chosen class by class, and then put in order.
absl::StatusOr<Candidates> ChooseInImage(const KernelContext& context, const Rules& rules,
                                         int64_t image) {
  const Tensor& boxes = context.input(0);
  const Tensor& scores = context.input(1);
  const int64_t count = scores.dim(1);
  const int64_t classes = scores.dim(2);
  Candidates chosen;
  for (int64_t label = 0; label < classes && count > 0; ++label) {
    const auto candidate = [&](int64_t i) {
      const int64_t index = (image * count + i) * classes + label;
      const int64_t box = boxes.dim(2) == 1 ? index / classes : index;
      return Candidate{&boxes.values<float>()[4 * box], scores.values<float>()[index], index};
    };
    RETURN_IF_ERROR(Choose(context, rules, count, candidate, chosen));
  }
  std::ranges::stable_sort(chosen.items(), std::greater<>(), &Candidate::score);
  return chosen;
}

absl::Status SuppressCombined(KernelContext& context, bool pads_per_class, bool clips) {
  const Shape& boxes = context.input(0).shape();
  const Shape& scores = context.input(1).shape();
  if (scores.size() != 3 ||
      (boxes != Joined(scores, {4}) && boxes != Shape{scores[0], scores[1], 1, 4})) {
    return InvalidArgument(
        "boxes and scores must have shapes [batch,n,1 or classes,4] and "
        "[batch,n,classes], not ",
        ShapeText(boxes), " and ", ShapeText(scores));
  }
  ASSIGN_OR_RETURN(const Rules rules, ReadRules(context, 4));
  ASSIGN_OR_RETURN(int64_t slots, ReadCount(context.input(3), "max_total_size"));
  if (rules.max_count == 0 || slots == 0) {
    return InvalidArgument("max_output_size_per_class and max_total_size must be positive");
  }
  if (pads_per_class) slots = std::min(slots, rules.max_count * std::min(scores[2], slots));
  ASSIGN_OR_RETURN(Tensor corners, Zeros(DType::kFloat, {scores[0], slots, 4}));
  ASSIGN_OR_RETURN(Tensor best, Zeros(DType::kFloat, {scores[0], slots}));
  ASSIGN_OR_RETURN(Tensor labels, Zeros(DType::kFloat, {scores[0], slots}));
  ASSIGN_OR_RETURN(Indices counts, Indices::Zeros({scores[0]}));
  for (int64_t image = 0; image < scores[0]; ++image) {
    ASSIGN_OR_RETURN(const Candidates chosen, ChooseInImage(context, rules, image));
    counts.mutable_data()[image] = std::min(chosen.size(), slots);
    for (int64_t i = 0, at = image * slots; i < counts[image]; ++i, ++at) {
      std::transform(chosen[i].corners, chosen[i].corners + 4,
                     &corners.mutable_values<float>()[4 * at],
                     [&](float edge) { return clips ? std::clamp(edge, 0.0F, 1.0F) : edge; });
      best.mutable_values<float>()[at] = chosen[i].score;
      labels.mutable_values<float>()[at] = static_cast<float>(chosen[i].index % scores[2]);
    }
  }
  context.set_output(0, std::move(corners));
  context.set_output(1, std::move(best));
  context.set_output(2, std::move(labels));
  return SetIndices(context, 3, counts);
}

// This is ONNX's form, which gives the image, the class and the box of each choice.
absl::Status SuppressByClass(KernelContext& context) {
  const Tensor& boxes = context.input(0);
  const Tensor& scores = context.input(1);
  if (scores.rank() != 3 || boxes.shape() != Shape{scores.dim(0), scores.dim(2), 4}) {
    return InvalidArgument(
        "boxes and scores must have shapes [batch,n,4] and [batch,classes,n], not ",
        ShapeText(boxes.shape()), " and ", ShapeText(scores.shape()));
  }
  ASSIGN_OR_RETURN(const Rules rules, ReadRules(context, 3));
  const int64_t classes = scores.dim(1);
  const int64_t count = scores.dim(2);
  Candidates chosen;
  for (int64_t row = 0; row * count < scores.size(); ++row) {
    const auto candidate = [&](int64_t i) {
      return Candidate{&boxes.values<float>()[4 * (row / classes * count + i)],
                       scores.values<float>()[row * count + i], row * count + i};
    };
    RETURN_IF_ERROR(Choose(context, rules, count, candidate, chosen));
  }
  ASSIGN_OR_RETURN(Indices indices, Indices::Zeros({chosen.size(), 3}));
  int64_t* next = indices.mutable_data();
  for (const Candidate& each : chosen.items()) {
    for (const int64_t index :
         {each.index / count / classes, each.index / count % classes, each.index % count})
      *next++ = index;
  }
  return SetIndices(context, 0, indices);
}

}  // namespace

void RegisterSuppressionOps(Registry& registry) {
  const auto version = [](int number, absl::string_view rest) {
    return PureOp(absl::StrCat("NonMaxSuppressionV", number,
                               "(boxes: T, scores: T, max_output_size: int32, ", rest, ", T=float"))
        .NeedsRealInputs();
  };
  registry.Add(
      version(2, "iou_threshold: T_threshold) -> (selected_indices: int32); T_threshold=float"),
      Stateless(SuppressWithoutPadding));
  registry.Add(version(3,
                       "iou_threshold: T_threshold, score_threshold: T_threshold) -> "
                       "(selected_indices: int32); T_threshold=float"),
               Stateless(SuppressWithoutPadding));
  registry.Add(version(4,
                       "iou_threshold: T_threshold, score_threshold: T_threshold) -> "
                       "(selected_indices: int32, valid_outputs: int32); T_threshold=float, "
                       "pad_to_max_output_size=false"),
               WithAttrs(Suppress, "pad_to_max_output_size"));
  registry.Add(version(5,
                       "iou_threshold: T, score_threshold: T, soft_nms_sigma: T) -> "
                       "(selected_indices: int32, selected_scores: T, valid_outputs: int32); "
                       "pad_to_max_output_size=false"),
               WithAttrs(Suppress, "pad_to_max_output_size"));
  registry.Add(PureOp("CombinedNonMaxSuppression(boxes: float, scores: float, "
                      "max_output_size_per_class: int32, max_total_size: int32, "
                      "iou_threshold: float, score_threshold: float) -> (nmsed_boxes: float, "
                      "nmsed_scores: float, nmsed_classes: float, valid_detections: int32); "
                      "pad_per_class=false, clip_boxes=true")
                   .NeedsRealInputs(),
               WithAttrs(SuppressCombined, "pad_per_class", "clip_boxes"));
  registry.Add(PureOp("_SuppressByClass(boxes: float, scores: float, max_output_size: int64, "
                      "iou_threshold: float, score_threshold: float) -> (selected_indices: int64)")
                   .NeedsRealInputs(),
               Stateless(SuppressByClass));
}

}  // namespace graphtap
