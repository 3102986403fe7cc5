// Times the check of a step's outputs beside the step itself, on one thread, with zeros for feeds.
// The difference between two timings of a whole step would be lost in their noise.

#include <algorithm>
#include <cmath>
#include <iostream>

#include <absl/strings/str_format.h>

#include "recorder/run_step.h"

namespace graphtap {
namespace {

// Returns the least time of one call, of several rounds that each last 50 ms or more.
double NanosecondsOf(const auto& call) {
  double least = HUGE_VAL;
  int64_t calls = 1;
  for (int rounds = 0; rounds < 7;) {
    const absl::Duration start = SystemClock().Elapsed();
    for (int64_t i = 0; i < calls; ++i) call();
    const absl::Duration time = SystemClock().Elapsed() - start;
    if (time < absl::Milliseconds(50)) {
      calls *= 2;
      continue;
    }
    least = std::min(least, absl::ToDoubleNanoseconds(time) / static_cast<double>(calls));
    ++rounds;
  }
  return least;
}

Model LoadWithZeros(const std::string& path) {
  ModelSpec spec{.path = path, .signature = "serving_default"};
  spec.session.threads = 1;
  const LoadedModel loaded = LoadModel(path).value();
  for (const auto& [key, input] : loaded.signatures.at(spec.signature).inputs) {
    Shape shape = input.shape.dims.value_or(Shape());
    std::ranges::replace(shape, -1, 1);
    Tensor zeros = Tensor::Allocate(input.dtype, shape).value();
    std::ranges::fill(zeros.mutable_bytes(), 0);
    spec.feeds.push_back({key, "", std::move(zeros)});
  }
  return Model::Load(spec).value();
}

void MeasureCheck(const std::string& path) {
  Model model = LoadWithZeros(path);
  const StepArguments step{.model = model, .feeds = model.feeds()};
  const std::vector<Tensor> outputs = RunStep(step, nullptr).fetched.value();
  const double step_time = NanosecondsOf([&] { RunStep(step, nullptr); });
  const double check_time = NanosecondsOf([&] {
    if (FindBadOutput(OutputCheck::kNonFinite, outputs) != nullptr)
      throw std::runtime_error(path + " gives a NaN or an infinity for zeros");
  });
  absl::PrintF("| %s | %.2f µs | %.0f ns | %.3f%% |\n", path, step_time / 1000, check_time,
               100 * check_time / step_time);
}

}  // namespace
}  // namespace graphtap

int main(int argc, char** argv) try {
  absl::PrintF("| Model | Step | Check | Share |\n|---|---|---|---|\n");
  for (int i = 1; i < argc; ++i) graphtap::MeasureCheck(argv[i]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
