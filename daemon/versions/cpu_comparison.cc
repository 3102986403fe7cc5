#include "daemon/versions/cpu_comparison.h"

#include <set>

#include "base/status.h"
#include "daemon/versions/warm_up.h"
#include "runtime/device/health.h"
#include "runtime/device/trial.h"

namespace graphtap {
namespace {

constexpr absl::Duration kLongestTrial = absl::Minutes(1);

// What stands in for the parts of a shape that a model leaves open.
struct Guess {
  size_t rank;
  int64_t size;
};

// These are tried in turn, since a sequence may have to be short, and an image large.
constexpr std::array<Guess, 3> kGuesses = {{{1, 8}, {2, 224}, {0, 1}}};

constexpr int64_t kMaxGuessedElements = 1 << 20;

Shape ChooseShape(const PartialShape& declared, const Guess& guess) {
  Shape shape = declared.dims.value_or(Shape(guess.rank, -1));
  if (!shape.empty() && shape[0] < 0) shape[0] = 1;
  for (int64_t size = guess.size;; size /= 2) {
    Shape filled = shape;
    std::ranges::replace(filled, -1, size);
    if (size == 1 || CountElements(filled).value_or(INT64_MAX) <= kMaxGuessedElements)
      return filled;
  }
}

class Comparer {
 public:
  Comparer(absl::Duration timeout, const std::atomic<bool>* cancelled)
      : timeout_(std::min(timeout, kLongestTrial)), cancelled_(cancelled) {}

  // `feeds` are the first inputs, and `missing` describes the others.
  absl::Status Compare(const std::string& what, const Plan& plan, std::span<const Tensor> feeds,
                       const Ports& missing) {
    if (!result.difference.empty()) return absl::OkStatus();
    int64_t most_compared = -1;
    absl::Status last_error;
    for (const Guess& guess : kGuesses) {
      gpu::Trial trial;
      absl::Status status = Try(plan, {feeds.begin(), feeds.end()}, missing, guess, trial);
      RETURN_IF_ERROR(gpu::FatalError());
      if (absl::IsCancelled(status)) return status;
      // That is the code of a GPU's errors, such as having no kernel for its architecture.
      result.difference = absl::IsInternal(status)
                              ? absl::StrCat("a step fails: ", status.message())
                              : trial.difference();
      if (status.ok() || !result.difference.empty()) return absl::OkStatus();
      if (trial.compared() > most_compared) last_error = status;
      most_compared = std::max(most_compared, trial.compared());
      if (missing.empty() || absl::IsDeadlineExceeded(status)) break;
    }
    result.warnings.push_back(absl::StrCat(
        "only ", most_compared, " op(s) of ", what, " were compared with the CPU, as a trial step",
        missing.empty() ? "" : " on made-up inputs", " ended with ", last_error.ToString()));
    return absl::OkStatus();
  }

  CpuComparison result;

 private:
  absl::Status Try(const Plan& plan, std::vector<Tensor> feeds, const Ports& missing,
                   const Guess& guess, gpu::Trial& trial) const {
    for (const Port& port : missing) {
      ASSIGN_OR_RETURN(feeds.emplace_back(),
                       gpu::MakeUpTensor(port.dtype, ChooseShape(port.shape, guess)));
    }
    Listener silent;
    Listener* const listener = &silent;
    const RunOptions options{
        .listeners = {&listener, 1}, .timeout = timeout_, .cancelled = cancelled_, .trial = &trial};
    return plan.RunWith(feeds, options).status();
  }

  const absl::Duration timeout_;
  const std::atomic<bool>* const cancelled_;
};

absl::Status CompareOwnStep(Model& model, Comparer& comparer, const std::atomic<bool>* cancelled) {
  // The job's first step will report it if this fails.
  if (!model.InitializeAhead(cancelled).ok()) return gpu::FatalError();
  Ports streamed;
  for (const std::string& tensor :
       std::span(model.step().recipe().spec.feeds).subspan(model.feeds().size())) {
    ASSIGN_OR_RETURN(streamed.emplace_back(), DescribePort(model.graph(), tensor, tensor));
  }
  return comparer.Compare("the step", model.step(), model.feeds(), streamed);
}

}  // namespace

absl::StatusOr<CpuComparison> CompareWithCpu(Version& version, const std::atomic<bool>* cancelled) {
  const JobConfig& job = version.job();
  Comparer comparer(job.model.step_timeout, cancelled);
  if (job.every) RETURN_IF_ERROR(CompareOwnStep(version.model(), comparer, cancelled));
  if (!job.serving) return comparer.result;

  std::set<std::string> done;
  const auto compare = [&](const Endpoint& endpoint, std::span<const Tensor> feeds) {
    if (!endpoint.plan.ok() || !done.insert(endpoint.name).second) return absl::OkStatus();
    return comparer.Compare("signature '" + endpoint.name + "'", **endpoint.plan, feeds,
                            feeds.empty() ? endpoint.inputs : Ports());
  };
  RETURN_IF_ERROR(Within("warm-up", ForEachWarmUpRequest(version, compare)));
  for (const auto& [name, endpoint] : version.endpoints()) RETURN_IF_ERROR(compare(endpoint, {}));
  return comparer.result;
}

}  // namespace graphtap
