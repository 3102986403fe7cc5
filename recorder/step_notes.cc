#include "recorder/step_notes.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <re2/re2.h>

namespace graphtap {
namespace {

// Replaces each number with "#", except in the names of dtypes and in shapes that `site` shows
// anyway.
std::string MaskNumbers(absl::string_view message, absl::string_view site) {
  static const LazyRE2 kShapeOrType = {R"((?s)(.*?)(\[[\d,]*\]|(?:int|float|complex)\d{1,3}\b))",
                                       RE2::Latin1};
  static const LazyRE2 kNumber = {R"((?i)-?(\d[\d.]*(e[-+]?\d+)?|\b(nan|inf|true|false)\b))",
                                  RE2::Latin1};
  const auto mask = [](std::string text) {
    RE2::GlobalReplace(&text, *kNumber, "#");
    return text;
  };
  std::string masked;
  re2::StringPiece rest(message.data(), message.size());
  for (std::string before, word; RE2::Consume(&rest, *kShapeOrType, &before, &word);) {
    const bool is_known = word[0] != '[' || absl::StrContains(site, word);
    absl::StrAppend(&masked, mask(before), is_known ? word : mask(word));
  }
  return masked + mask(std::string(rest));
}

}  // namespace

void StepNotes::Clear() {
  failed_node.clear();
  site.clear();
  culprit.clear();
  breach.reset();
  draws.clear();
  op_message_.clear();
  plain_message_.reset();
  has_lost_draws = false;
  is_final_ = false;
  has_check_failed_ = false;
}

absl::Status StepNotes::WithoutValues(const absl::Status& error) const {
  // These come from a timeout or a stop, and not from an op.
  const bool is_from_limit = absl::IsDeadlineExceeded(error) || absl::IsUnavailable(error);
  if (error.ok() || has_check_failed_ || op_message_.empty() || is_from_limit) return error;
  const std::string masked = plain_message_.value_or(
      has_string_input_ ? "the op failed, and its message may quote the request's text"
                        : MaskNumbers(op_message_, site));
  if (!absl::StrContains(error.message(), op_message_)) return {error.code(), masked};
  return {error.code(), absl::StrReplaceAll(error.message(), {{op_message_, masked}})};
}

void StepNotes::OnFailure(const FailureEvent& failure) {
  has_check_failed_ = true;
  OnError({failure.node, failure.site});
}

void StepNotes::OnError(const ErrorEvent& error) {
  // On a GPU, a check that fails is reported a second time, with less detail.
  if (is_final_ || (error.node == failed_node && error.site.size() < site.size())) return;
  failed_node = std::string(error.node);
  site = std::string(error.site);
  op_message_ = std::string(error.message);
  has_string_input_ = error.has_string_input;
}

void StepNotes::OnTap(const TapEvent& tap) {
  if (tap.fails_step || (!tap.breach.empty() && !breach))
    breach = {.tensor = std::string(tap.tag), .range = tap.range, .fails = tap.fails_step};
  has_check_failed_ |= tap.fails_step;
}

void StepNotes::OnNumerics(const NumericsEvent& numerics) {
  culprit = std::string(numerics.node);
  if (!numerics.fails_step) return;
  OnError({numerics.node, "", numerics.text});
  plain_message_ = std::string(numerics.text_without_values);
  is_final_ = true;
}

void StepNotes::OnDraw(absl::string_view node, RandomDraw& draw) {
  constexpr size_t kMaxDraws = 10'000;
  has_lost_draws = draws.size() == kMaxDraws;
  if (!has_lost_draws) draws.push_back({std::string(node), draw});
}

}  // namespace graphtap
