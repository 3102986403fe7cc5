#include "recorder/black_box.h"

#include <filesystem>

#include "base/status.h"
#include "graphtap/base/clock.h"
#include "graphtap/proto/event.pb.h"
#include "recorder/model.h"
#include "runtime/graph/graph_file.h"
#include "runtime/kernels/text/hashes.h"
#include "runtime/load/model_file.h"
#include "runtime/onnx/importer.h"
#include "runtime/tensor/summarize.h"
#include "runtime/tensor/tensor_proto.h"

namespace graphtap {
namespace {

constexpr int kMaxTapsOfAStep = 1000;

void AddDraws(const StepNotes& notes, proto::BlackBox& box) {
  for (const auto& [node, start] : notes.draws) {
    proto::BlackBox::Draw& draw = *box.add_draws();
    draw.set_node(node);
    draw.set_key(start.key);
    draw.set_counter_low(start.counter_low);
    draw.set_counter_high(start.counter_high);
  }
  if (notes.has_lost_draws) box.set_lacks_draws(true);
}

// Adds all the tensors or none, since a replay can do nothing with only some.
void AddTensors(std::span<const Tensor> tensors, double& room,
                google::protobuf::RepeatedPtrField<proto::TensorProto>& list) {
  double bytes = 0;
  for (const Tensor& tensor : tensors) {
    if (StorageType(tensor.dtype()) == DType::kResource) return;
    bytes += static_cast<double>(SizeInBytes(tensor));
  }
  if (bytes > room) return;
  room -= bytes;
  for (const Tensor& tensor : tensors) *list.Add() = ToProto(tensor);
}

// Reads the files in pieces, as they may be of any size.
absl::StatusOr<uint64_t> HashDataFiles(const std::set<std::string>& paths) {
  uint64_t hash = 0;
  std::string piece(size_t{1} << 20, '\0');
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(const auto file, LocalFileSystem().OpenForReading(path));
    for (uint64_t offset = 0, count = piece.size(); count == piece.size(); offset += count) {
      ASSIGN_OR_RETURN(count, file->Read(offset, piece));
      hash = CombineHashes(hash, FarmHash({piece.data(), count}));
    }
  }
  return hash;
}

}  // namespace

absl::StatusOr<std::string> FingerprintModel(const std::string& path) {
  ASSIGN_OR_RETURN(const ModelFile model, ModelFile::Find(path));
  std::vector<std::string> files = {model.path};
  const std::string index = JoinPath(model.directory(), "variables/variables.index");
  if (model.kind == ModelFile::Kind::kSavedModel && LocalFileSystem().Stat(index).ok())
    files.push_back(index);
  uint64_t hash = 0;
  std::set<std::string> data_files;
  for (const std::string& file : files) {
    ASSIGN_OR_RETURN(const std::string contents, ReadGraphFile(file));
    hash = CombineHashes(hash, FarmHash(contents));
    if (model.kind == ModelFile::Kind::kOnnx)
      data_files = onnx::ListDataFiles(contents, model.directory());
  }
  const absl::Hex graph(hash, absl::kZeroPad16);
  if (data_files.empty()) return absl::StrCat(graph);
  ASSIGN_OR_RETURN(const uint64_t data, HashDataFiles(data_files));
  return absl::StrCat(graph, "-", absl::Hex(data, absl::kZeroPad16));
}

BlackBox::BlackBox(const ModelSpec& spec)
    : bytes_a_minute_(static_cast<double>(spec.black_box_bytes)),
      max_steps_(spec.black_box_bytes > 0 ? spec.black_box_steps : 0),
      constant_part_(std::make_unique<proto::BlackBox>()),
      bytes_left_(bytes_a_minute_),
      refilled_at_(SystemClock().Elapsed()) {}

BlackBox::~BlackBox() = default;

absl::StatusOr<std::unique_ptr<BlackBox>> BlackBox::Create(const ModelSpec& spec) {
  std::unique_ptr<BlackBox> box(new BlackBox(spec));
  proto::BlackBox& message = *box->constant_part_;
  message.set_model(std::filesystem::absolute(spec.path).lexically_normal());
  ASSIGN_OR_RETURN(*message.mutable_fingerprint(), FingerprintModel(spec.path));
  message.mutable_tags()->Add(spec.tags.begin(), spec.tags.end());
  message.mutable_init()->Add(spec.init.begin(), spec.init.end());
  message.set_check_numerics(static_cast<int>(spec.check_numerics));
  message.set_allowed_bfloat16(spec.session.allow_bfloat16);
  return box;
}

void BlackBox::NoteInit(const StepNotes& notes, int64_t change_count) {
  AddDraws(notes, *constant_part_);
  changes_at_start_ = change_count;
}

void BlackBox::NoteTaps(int64_t step, const TapValues& taps) {
  if (max_steps_ == 0 || taps.by_tag().empty()) return;
  proto::BlackBox box;
  for (const auto& [key, seen] : taps.by_tag()) {
    if (box.taps_size() == kMaxTapsOfAStep) break;
    proto::BlackBox::TapValue& value = *box.add_taps();
    value.set_step(step);
    value.set_tag(key.first);
    graphtap::Describe(seen.statistics, *value.mutable_statistics());
  }
  const MutexLock lock(mutex_);
  if (recent_taps_.size() == max_steps_) recent_taps_.pop_front();
  recent_taps_.push_back(box.SerializeAsString());
}

proto::BlackBox BlackBox::Describe(const PastStep& step) const {
  proto::BlackBox box = *constant_part_;
  const auto& [spec, signature, feed_keys, fetch_keys] = step.recipe;
  box.set_signature(signature);
  for (const std::string& name : signature.empty() ? spec.feeds : feed_keys) box.add_feeds(name);
  for (const std::string& name : signature.empty() ? spec.fetches : fetch_keys)
    box.add_fetches(name);
  box.mutable_targets()->Add(spec.targets.begin(), spec.targets.end());
  AddDraws(step.notes, box);
  box.set_changes(std::max<int64_t>(step.change_count - changes_at_start_, 0));
  box.set_code(static_cast<int>(step.fetched.status().code()));
  if (!step.fetched.ok()) box.set_failed_node(step.notes.failed_node);
  box.set_culprit(step.notes.culprit);
  // The step was run again to find that node, and a replay must look for it too.
  if (!step.notes.culprit.empty() && box.check_numerics() == 0)
    box.set_check_numerics(static_cast<int>(NumericsCheck::kRecord));
  if (const auto& breach = step.notes.breach) {
    box.mutable_breach()->set_tag(breach->tensor);
    box.mutable_breach()->set_low(breach->range->low);
    box.mutable_breach()->set_high(breach->range->high);
    box.mutable_breach()->set_fails(breach->fails);
  }
  return box;
}

std::optional<proto::BlackBox> BlackBox::Dump(const PastStep& step, const PayloadRules& rules) {
  const MutexLock lock(mutex_);
  const absl::Duration now = SystemClock().Elapsed();
  const double minutes = absl::ToDoubleMinutes(now - refilled_at_);
  refilled_at_ = now;
  bytes_left_ = std::min(bytes_left_ + minutes * bytes_a_minute_, bytes_a_minute_);
  proto::BlackBox box = Describe(step);
  box.set_salt(rules.MakeSalt());
  const auto omits_any = [&](const std::vector<std::string>& keys,
                             const std::vector<std::string>& tensors) {
    const int before = box.omitted_size();
    for (size_t i = 0; i < keys.size(); ++i) {
      if (rules.Omits(keys[i], tensors[i])) box.add_omitted(keys[i]);
    }
    return box.omitted_size() > before;
  };
  const bool keeps_feeds = !omits_any(step.recipe.feed_keys, step.recipe.spec.feeds);
  const bool keeps_fetches = !omits_any(step.recipe.fetch_keys, step.recipe.spec.fetches);
  double room = bytes_left_ - static_cast<double>(box.ByteSizeLong());
  if (room < 0) return std::nullopt;
  if (keeps_feeds) AddTensors(step.feeds, room, *box.mutable_feed_values());
  for (const std::string& taps : recent_taps_) {
    if (static_cast<double>(taps.size()) > room) continue;
    room -= static_cast<double>(taps.size());
    std::ignore = box.MergeFromString(taps);  // We serialized it ourselves.
  }
  if (keeps_fetches && step.fetched.ok())
    AddTensors(*step.fetched, room, *box.mutable_fetch_values());
  bytes_left_ -= static_cast<double>(box.ByteSizeLong());
  return box;
}

}  // namespace graphtap
