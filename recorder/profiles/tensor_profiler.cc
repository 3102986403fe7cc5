#include "recorder/profiles/tensor_profiler.h"

#include <absl/strings/str_join.h>

#include "base/shortage.h"
#include "graphtap/base/clock.h"
#include "recorder/model.h"
#include "recorder/port.h"
#include "recorder/signatures.h"
#include "runtime/graph/names.h"

namespace graphtap {
namespace {

using proto::TensorProfile;

constexpr size_t kMaxProfiledTensors = 1024;

// A caller's mistake in the last size would otherwise pass for a last axis that varies.
bool HasWrongWidth(const Tensor& tensor, const Shape& declared) {
  return tensor.rank() > 1 && tensor.rank() == std::ssize(declared) && declared.back() > 0 &&
         declared.back() != tensor.dim(-1);
}

}  // namespace

void TensorProfiler::NoteTime(absl::Time now) {
  window_.first = std::min(window_.first, now);
  window_.last = std::max(window_.last, now);
}

std::vector<TensorProfiler::Slot*> TensorProfiler::MakeSlots(const Model& model,
                                                             const StepRecipe& recipe) {
  const bool is_default = recipe.signature.empty() || recipe.signature == kDefaultSignature;
  std::vector<Slot*> slots;
  const auto add = [&](Role role, const auto& keys, const auto& tensors) {
    mutex_.AssumeHeld();
    for (size_t i = 0; i < keys.size(); ++i) {
      Slot*& slot = slots.emplace_back();
      if (model.payload_rules().Omits(keys[i], tensors[i])) continue;
      slot = &slots_[{role, is_default ? keys[i] : recipe.signature + "/" + keys[i]}];
      if (!slot->node.empty()) continue;
      slot->node = std::string(SplitTensorName(tensors[i]).first);
      slot->declared =
          DescribePort(model.graph(), "", tensors[i]).value_or(Port()).shape.dims.value_or(Shape());
    }
  };
  add(TensorProfile::INPUT, recipe.feed_keys, recipe.spec.feeds);
  add(TensorProfile::OUTPUT, recipe.fetch_keys, recipe.spec.fetches);
  return slots;
}

void TensorProfiler::OfferPorts(const Model& model, const StepRecipe& recipe,
                                std::span<const Tensor> feeds, std::span<const Tensor> fetched) {
  UnlessMemoryIsShort([&] {
    mutex_.AssumeHeld();
    std::vector<Slot*>& slots = by_recipe_[&recipe];
    if (slots.empty()) slots = MakeSlots(model, recipe);
    for (const auto& [tensors, first] :
         {std::pair(feeds, size_t{0}), {fetched, recipe.feed_keys.size()}}) {
      for (size_t i = 0; i < tensors.size(); ++i) {
        Slot* const slot = slots[first + i];
        if (slot == nullptr || HasWrongWidth(tensors[i], slot->declared)) continue;
        const bool is_one_row = slot->declared.size() == 1 && slot->declared[0] > 1;
        slot->sampler.Offer(tensors[i], is_one_row, slots_.size(), random_);
      }
    }
  });
}

void TensorProfiler::AddStep(const Model& model, const StepRecipe& recipe,
                             std::span<const Tensor> feeds, std::span<const Tensor> fetched) {
  if (!model.profiling().has_ports) return;
  const absl::Time now = SystemClock().Now();
  const MutexLock lock(mutex_);
  ++window_.steps;
  NoteTime(now);
  OfferPorts(model, recipe, feeds, fetched);
}

void TensorProfiler::AddPorts(const Model& model, const StepRecipe& recipe,
                              std::span<const Tensor> feeds, std::span<const Tensor> fetched) {
  if (!model.profiling().has_ports) return;
  const MutexLock lock(mutex_);
  OfferPorts(model, recipe, feeds, fetched);
}

void TensorProfiler::AddTap(const Model& model, const TapEvent& tap, int order) {
  const MutexLock lock(mutex_);
  if (!model.profiling().has_ports && order == 0) {
    ++window_.steps;
    NoteTime(SystemClock().Now());
  }
  UnlessMemoryIsShort([&] {
    mutex_.AssumeHeld();
    const std::pair key(TensorProfile::INNER, std::string(tap.tag));
    if (slots_.size() >= kMaxProfiledTensors && !slots_.contains(key)) return;
    Slot& slot = slots_[key];
    if (slot.node.empty()) slot.node = std::string(tap.node);
    slot.order = order;
    slot.sampler.Offer(tap.value, /*is_one_row=*/false, slots_.size(), random_);
  });
}

TensorProfiler::Window TensorProfiler::FoldSamples(const Model& model, bool ends_window) {
  std::vector<TensorSampler::Taken> taken;
  Window window;
  folded_.clear();
  {
    const MutexLock lock(mutex_);
    taken.reserve(slots_.size());
    for (Slots::value_type& entry : slots_) {
      folded_.emplace_back(&entry, entry.second.order);
      taken.push_back(entry.second.sampler.Take());
    }
    if (ends_window) window = std::exchange(window_, {});
  }
  // The inputs and the outputs have the first claim on the columns.
  for (const bool is_inner : {false, true}) {
    for (size_t i = 0; i < taken.size(); ++i) {
      auto& [key, slot] = *folded_[i].first;
      if ((key.first == TensorProfile::INNER) == is_inner)
        slot.sketch.Add(taken[i], model.profiling().keeps_words, columns_left_);
    }
  }
  return window;
}

void TensorProfiler::Fold(const Model& model) {
  UnlessMemoryIsShort([&] { FoldSamples(model, /*ends_window=*/false); });
}

std::optional<proto::Profile> TensorProfiler::TakeWindow(const Model& model) {
  const Window window = FoldSamples(model, /*ends_window=*/true);
  if (window.steps == 0) return std::nullopt;
  proto::Profile profile;
  profile.set_steps(window.steps);
  profile.set_start_time(ToWallTime(window.first));
  profile.set_end_time(ToWallTime(window.last));
  for (const auto& [entry, order] : folded_) {
    auto& [key, slot] = *entry;
    if (slot.sketch.rows() == 0) continue;
    TensorProfile& stored = *profile.add_tensors();
    stored.set_role(key.first);
    stored.set_name(key.second);
    stored.set_order(order);
    slot.sketch.Store(stored, columns_left_);
    if (!stored.columns().empty()) stored.set_source(model.sources().Explain(slot.node, "").source);
  }
  return profile;
}

std::string DescribeProfile(const proto::Profile& profile) {
  constexpr int kMaxNamed = 8;
  std::vector<std::string> parts;
  for (const TensorProfile& tensor : profile.tensors()) {
    if (parts.size() == kMaxNamed) {
      parts.push_back(absl::StrCat("and ", profile.tensors_size() - kMaxNamed, " more"));
      break;
    }
    parts.push_back(absl::StrCat(tensor.name(), " (", tensor.rows(), " rows",
                                 tensor.rows() < kMinProfiledRows ? ", too few to show)" : ")"));
  }
  return absl::StrCat(
      profile.has_version() ? absl::StrCat("version ", profile.version(), ", ") : "",
      profile.steps(), " step(s): ", absl::StrJoin(parts, ", "));
}

}  // namespace graphtap
