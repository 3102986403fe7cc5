#include <cmath>
#include <ranges>

#include <absl/strings/str_format.h>

#include "base/status.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/models/graph/rewriting.h"
#include "cli/models/graph/samples.h"
#include "graphtap/proto/graph.pb.h"
#include "present/table.h"
#include "program/streams.h"
#include "runtime/kernels/cast.h"
#include "runtime/workbench/transform.h"

namespace graphtap {
namespace {

constexpr double kMinCosine = 0.98;

// Measures how far quantization has moved one output, over all the samples.
struct OutputError {
  void Add(const Tensor& before, const Tensor& after) {
    const absl::StatusOr<Tensor> x = CastTo(before, DType::kDouble);
    const absl::StatusOr<Tensor> y = CastTo(after, DType::kDouble);
    is_known &= x.ok() && y.ok() && before.shape() == after.shape();
    for (int64_t i = 0; is_known && i < before.size(); ++i) {
      const double a = x->values<double>()[i];
      const double b = y->values<double>()[i];
      if (!std::isfinite(a) && (a == b || (std::isnan(a) && std::isnan(b)))) continue;
      largest = std::isfinite(a - b) ? std::max(largest, std::abs(a - b)) : HUGE_VAL;
      products += a * b;
      squares[0] += a * a;
      squares[1] += b * b;
    }
  }

  double cosine() const { return largest == 0 ? 1 : products / std::sqrt(squares[0] * squares[1]); }

  bool is_known = true;
  double largest = 0;
  double products = 0;
  std::array<double, 2> squares{};
};

class QuantizeGraph final : public RewritingCommand {
 public:
  Help Describe() const override {
    return {"graph quantize", "Freeze a step, and make its convolutions and products eight-bit.",
            "graphtap graph quantize saved_model --feed x=samples.npy -o small.pb\n"
            "graphtap graph quantize model.onnx --requests logs/scorer -o small.pb\n"
            "graphtap graph quantize model.pb --fetch y --weights-only -o small.pb"};
  }

  void Declare(Flags& flags) override {
    DeclareShared(flags);
    flags.Option("--feed", "NAME=FILE.npy", feeds_,
                 "A sample, to find the activations' ranges from");
    flags.Option("--requests", "PATH", requests_, "Or take samples from the requests in this log");
    flags.Exclude("--feed", "--requests");
    flags.Switch("--weights-only", is_weights_only_,
                 "Leave the activations alone, as with no samples");
  }

  absl::StatusOr<Transformed> Rewrite() override {
    ASSIGN_OR_RETURN(std::vector<Sample> given,
                     requests_.empty() ? ReadSampleFiles(feeds_) : ReadRecordedSamples(requests_));
    ASSIGN_OR_RETURN(frozen_, FreezeStep());
    has_random_sample_ = given.empty();
    if (has_random_sample_) {
      if (std::optional<Sample> random = MakeRandomSample(*frozen_.graph))
        given.push_back(*std::move(random));
    }
    StepSpec step = step_;
    if (!given.empty()) step.feeds.clear();
    for (const Sample& sample : given) {
      if (!std::ranges::equal(std::views::keys(sample), std::views::keys(given[0])))
        return InvalidArgument("sample ", samples_.size() + 1, " has other inputs than the first");
      std::vector<Tensor>& values = samples_.emplace_back();
      for (const auto& [name, value] : sample) {
        if (samples_.size() == 1) step.feeds.push_back(source_.InputTensor(model_, name));
        values.push_back(value);
      }
    }
    step_ = step;
    const bool calibrates = !has_random_sample_ && !is_weights_only_;
    ASSIGN_OR_RETURN(
        Transformed made,
        Quantize(frozen_.graph, step_, std::span(samples_).first(calibrates ? samples_.size() : 0),
                 directory_));
    return Chain(frozen_, std::move(made));
  }

  absl::Status Report(const Transformed& made) override {
    const uint64_t before = frozen_.graph->message().ByteSizeLong();
    std::string text = absl::StrFormat(
        "that is %.3f of the %s that it takes in floats\n",
        static_cast<double>(made.graph->message().ByteSizeLong()) / static_cast<double>(before),
        FormatBytes(before));
    const absl::StatusOr<std::vector<OutputError>> errors = Measure(made);
    if (samples_.empty() || !errors.ok()) {
      Warn(absl::StrCat("the error was not measured: ",
                        errors.ok() ? "give a sample with --feed" : errors.status().message()));
      return WriteOutput(text);
    }
    absl::StrAppend(
        &text, "on ",
        has_random_sample_ ? "random inputs" : absl::StrCat(samples_.size(), " sample(s)"), ":\n");
    std::vector<std::vector<std::string>> rows = {{"output", "largest error", "cosine"}};
    for (size_t k = 0; k < errors->size(); ++k) {
      const OutputError& error = (*errors)[k];
      rows.push_back({step_.fetches[k], error.is_known ? absl::StrCat(error.largest) : "-",
                      error.is_known && std::isfinite(error.cosine())
                          ? absl::StrFormat("%.6f", error.cosine())
                          : "-"});
      if (error.is_known && !(error.cosine() >= kMinCosine))
        Warn(absl::StrCat("'", step_.fetches[k], "' has moved far; check it before you use this"));
    }
    AppendTable(std::move(rows), "lrr", text);
    return WriteOutput(text);
  }

 private:
  absl::StatusOr<std::vector<OutputError>> Measure(const Transformed& made) const {
    const SessionOptions options = ReadingOnly(directory_);
    Session floats(frozen_.graph, options);
    Session bytes(made.graph, options);
    ASSIGN_OR_RETURN(const auto exact, PrepareFilled(floats, step_));
    ASSIGN_OR_RETURN(const auto rough, PrepareFilled(bytes, step_));
    Listener silence;
    Listener* const listener = &silence;
    std::vector<OutputError> errors(step_.fetches.size());
    for (const std::vector<Tensor>& sample : samples_) {
      ASSIGN_OR_RETURN(const std::vector<Tensor> before, exact->Run(sample, {&listener, 1}));
      ASSIGN_OR_RETURN(const std::vector<Tensor> after, rough->Run(sample, {&listener, 1}));
      for (size_t k = 0; k < errors.size(); ++k) errors[k].Add(before[k], after[k]);
    }
    return errors;
  }

  Flags::Pairs feeds_;
  std::string requests_;
  bool is_weights_only_ = false;
  bool has_random_sample_ = false;
  Transformed frozen_;
  std::vector<std::vector<Tensor>> samples_;
};

}  // namespace

std::unique_ptr<Command> GraphQuantizeCommand() { return std::make_unique<QuantizeGraph>(); }

}  // namespace graphtap
