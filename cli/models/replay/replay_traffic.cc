// Runs a log's recorded requests on a candidate, and on the model that answered them.

#include <list>
#include <thread>

#include "base/cores.h"
#include "base/shortage.h"
#include "base/status.h"
#include "cli/logs/reporter.h"
#include "cli/models/model_path.h"
#include "cli/models/replay/replay.h"
#include "present/flight_records.h"
#include "program/streams.h"
#include "recorder/comparison/comparison.h"
#include "recorder/comparison/parting.h"
#include "runtime/tensor/tensor_proto.h"

namespace graphtap {
namespace {

// A log is in order of time, so it needs only a few versions and signatures at once.
constexpr size_t kMaxLoadedPairs = 16;

// The two models, planned for the requests of one version and signature.
struct ModelPair {
  std::string key;
  std::optional<Model> recorded;  // If it is gone, the recorded outputs stand in.
  Model candidate;
  Mutex state_mutex;  // Steps that change state take turns.
};

struct RecordedRequest {
  std::string id;
  proto::BlackBox box;
  std::shared_ptr<ModelPair> models;
};

// Returns what two requests must have in common to share their plans.
std::string PairKeyOf(const proto::BlackBox& box) {
  proto::BlackBox key;
  key.set_fingerprint(box.fingerprint());
  key.set_allowed_bfloat16(box.allowed_bfloat16());
  key.set_signature(box.signature());
  *key.mutable_feeds() = box.feeds();
  *key.mutable_fetches() = box.fetches();
  *key.mutable_targets() = box.targets();
  return key.SerializeAsString();
}

absl::StatusOr<Model> LoadForRequests(ModelSpec spec, const std::string& path) {
  spec.path = path;
  ASSIGN_OR_RETURN(Model model, Model::Load(spec));
  Listener deaf;
  Listener* const listener = &deaf;
  RETURN_IF_ERROR(model.Initialize({&listener, 1}));
  return model;
}

absl::StatusOr<std::vector<Tensor>> FeedsOf(const RecordedRequest& request) {
  std::vector<Tensor> feeds;
  for (const proto::TensorProto& stored : request.box.feed_values()) {
    ASSIGN_OR_RETURN(feeds.emplace_back(), Within("request " + request.id, FromProto(stored)));
  }
  return feeds;
}

absl::StatusOr<VersionAnswer> RecordedAnswer(const proto::BlackBox& box) {
  VersionAnswer answer{absl::Status(static_cast<absl::StatusCode>(box.code()), "")};
  for (int i = 0; i < box.fetch_values_size(); ++i) {
    ASSIGN_OR_RETURN(answer.outputs[box.fetches(i)], FromProto(box.fetch_values(i)));
  }
  return answer;
}

VersionAnswer AnswerAgain(const Model& model, const proto::BlackBox& box,
                          std::span<const Tensor> feeds) {
  RecordedDraws draws(box);
  return AnswerSilently(model.step(), model.fetch_names(), feeds, {.timeout = model.step_timeout()},
                        &draws);
}

class TrafficReplayer {
 public:
  TrafficReplayer(const TrafficReplay* replay, std::unique_ptr<LogReader> reader)
      : replay_(*replay), reader_(std::move(reader)) {}

  // Compares requests until there are no more, or any thread has failed.
  void Work() ABSL_LOCKS_EXCLUDED(mutex_) {
    while (std::optional<RecordedRequest> request = TakeRequest()) {
      const absl::StatusOr<RequestDifference> difference =
          CatchShortage([&] { return Compare(*request); });
      const MutexLock lock(mutex_);
      status_.Update(difference.status());
      if (!difference.ok() || !tally_.Add(request->id, *difference)) continue;
      worst_.push_back(*std::move(request));
      std::erase_if(worst_, [&](const RecordedRequest& kept) {
        mutex_.AssumeHeld();
        return !tally_.is_among_worst(kept.id);
      });
    }
  }

  // Call this once all the work is done.
  absl::StatusOr<proto::Comparison> Finish() ABSL_LOCKS_EXCLUDED(mutex_) {
    const MutexLock lock(mutex_);
    RETURN_IF_ERROR(status_);
    RETURN_IF_ERROR(reporter_.Finish());
    std::map<const ModelPair*, PartingFinder> finders;
    for (const RecordedRequest& request : worst_) {
      const auto& [key, recorded, candidate, state_mutex] = *request.models;
      if (!recorded || recorded->step().changes_state() || candidate.step().changes_state())
        continue;
      if (!finders.contains(request.models.get())) {
        ASSIGN_OR_RETURN(finders[request.models.get()],
                         PartingFinder::Prepare(*recorded, recorded->step().recipe().spec,
                                                candidate, candidate.step().recipe().spec));
      }
      ASSIGN_OR_RETURN(const std::vector<Tensor> feeds, FeedsOf(request));
      tally_.NoteParting(request.id, finders[request.models.get()].Find(
                                         feeds, feeds, {replay_.tolerance, kMaxReplayKeptBytes},
                                         {.timeout = candidate.step_timeout()}));
    }
    return tally_.Summarize(replay_.candidate.path);
  }

 private:
  std::optional<RecordedRequest> TakeRequest() ABSL_LOCKS_EXCLUDED(mutex_) {
    const MutexLock lock(mutex_);
    while (status_.ok()) {
      if (next_ == batch_.values.size()) {
        next_ = 0;
        if (!reader_->Next(batch_)) break;
        reporter_.Report(batch_);
        continue;
      }
      const Value& value = batch_.values[next_++];
      std::optional<proto::BlackBox> box = DecodeBlackBox(value);
      if (box && HasFeeds(*box) && box->expired().empty()) {
        absl::StatusOr<std::shared_ptr<ModelPair>> models = FindModels(*box);
        status_.Update(models.status());
        const bool has_answer = box->code() != 0 || box->fetch_values_size() == box->fetches_size();
        if (models.ok() && ((*models)->recorded || has_answer))
          return RecordedRequest{std::string(value.request_id), *std::move(box),
                                 *std::move(models)};
      }
      tally_.Skip();
    }
    return std::nullopt;
  }

  absl::StatusOr<std::shared_ptr<ModelPair>> FindModels(const proto::BlackBox& box)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    // Each host of a fleet has a run of the job, under the job's name.
    const std::string job = batch_.run.substr(batch_.run.rfind('/') + 1);
    if (job != job_.value_or(job)) {
      return InvalidArgument("the log has requests to '", *job_, "' and to '", job,
                             "'; choose one with --run");
    }
    job_ = job;
    const std::string key = PairKeyOf(box);
    const auto found = std::ranges::find(pairs_, key, &ModelPair::key);
    if (found != pairs_.end()) {
      pairs_.splice(pairs_.begin(), pairs_, found);
    } else {
      if (pairs_.size() == kMaxLoadedPairs) pairs_.pop_back();
      ASSIGN_OR_RETURN(std::shared_ptr<ModelPair> pair, LoadPair(key, box));
      pairs_.push_front(std::move(pair));
    }
    return pairs_.front();
  }

  absl::StatusOr<std::shared_ptr<ModelPair>> LoadPair(const std::string& key,
                                                      const proto::BlackBox& box) const {
    ASSIGN_OR_RETURN(ModelSpec spec, SpecOf(box));
    spec.feeds.clear();
    spec.streamed.assign(box.feeds().begin(), box.feeds().end());
    spec.check_numerics = NumericsCheck::kOff;
    spec.session = replay_.session;
    spec.session.allow_bfloat16 = box.allowed_bfloat16();
    spec.session.threads = 1;  // The cores take a request each.
    ModelSpec other = spec;
    replay_.candidate.ApplyTo(other);
    ASSIGN_OR_RETURN(Model candidate, Within("--against", LoadForRequests(other, other.path)));
    std::shared_ptr<ModelPair> pair(new ModelPair{key, std::nullopt, std::move(candidate)});

    const std::string path =
        replay_.model.empty() ? box.model() : ResolveModelPath(replay_.model, box.fingerprint());
    if (FingerprintModel(path).value_or("") == box.fingerprint()) {
      ASSIGN_OR_RETURN(pair->recorded, LoadForRequests(spec, path));
    } else {
      Warn("the model that answered is no longer at " + path +
           ", so its recorded outputs are used; to find the tensor that differs, give --model");
    }
    if (pair->candidate.step().changes_state())
      Warn("the steps change state or draw random numbers, so some differences may be from that");
    return pair;
  }

  absl::StatusOr<RequestDifference> Compare(const RecordedRequest& request) const {
    ASSIGN_OR_RETURN(const std::vector<Tensor> feeds, FeedsOf(request));
    ModelPair& models = *request.models;
    std::optional<std::lock_guard<Mutex>> turn;
    if (models.candidate.step().changes_state()) turn.emplace(models.state_mutex);
    ASSIGN_OR_RETURN(const VersionAnswer before,
                     models.recorded ? AnswerAgain(*models.recorded, request.box, feeds)
                                     : RecordedAnswer(request.box));
    return RequestDifference::Of(before, AnswerAgain(models.candidate, request.box, feeds),
                                 replay_.tolerance);
  }

  const TrafficReplay& replay_;
  Reporter reporter_;

  Mutex mutex_;
  const std::unique_ptr<LogReader> reader_ ABSL_PT_GUARDED_BY(mutex_);
  Batch batch_ ABSL_GUARDED_BY(mutex_);
  size_t next_ ABSL_GUARDED_BY(mutex_) = 0;
  std::optional<std::string> job_ ABSL_GUARDED_BY(mutex_);
  std::list<std::shared_ptr<ModelPair>> pairs_ ABSL_GUARDED_BY(mutex_);  // The latest used first.
  ComparisonTally tally_ ABSL_GUARDED_BY(mutex_);
  std::vector<RecordedRequest> worst_ ABSL_GUARDED_BY(mutex_);
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<proto::Comparison> ReplayTraffic(const TrafficReplay& replay) {
  ReadOptions options = replay.options;
  options.filter.kinds = {Kind::kRequest};
  RETURN_IF_ERROR(ListLog(replay.log, options).status());
  ASSIGN_OR_RETURN(std::unique_ptr<LogReader> reader, LogReader::Open(replay.log, options));
  TrafficReplayer replayer(&replay, std::move(reader));
  {
    std::vector<std::jthread> helpers(CountCores() - 1);
    // With fewer threads it is only slower.
    for (std::jthread& helper : helpers)
      StartThread(helper, [&] { replayer.Work(); }).IgnoreError();
    replayer.Work();
  }
  ASSIGN_OR_RETURN(proto::Comparison comparison, replayer.Finish());
  if (comparison.requests() > 0) return comparison;
  if (comparison.skipped() == 0) return absl::NotFoundError(replay.log + " has no such request");
  return absl::FailedPreconditionError(absl::StrCat(
      "none of the ", comparison.skipped(),
      R"( request(s) has its inputs; a job keeps them with record_requests = "all", or with "failures" and sample_requests)"));
}

}  // namespace graphtap
