#include <absl/strings/match.h>

#include "base/status.h"
#include "cli/commands.h"
#include "cli/logs/baseline_file.h"
#include "cli/models/headings.h"
#include "cli/models/model_path.h"
#include "graphtap/reader/record_file.h"
#include "graphtap/runtime/npy.h"
#include "program/streams.h"
#include "recorder/model.h"
#include "recorder/profiles/tensor_profiler.h"
#include "recorder/signatures.h"
#include "runtime/load/model_file.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

// The rows of one input: those of an array, or the records of a TFRecord file.
class TrainingRows {
 public:
  static absl::StatusOr<TrainingRows> Open(const std::string& path) {
    TrainingRows rows;
    rows.path_ = path;
    if (!absl::EndsWithIgnoreCase(path, ".npy")) {
      ASSIGN_OR_RETURN(rows.file_, RecordFile::Open(path));
      return rows;
    }
    ASSIGN_OR_RETURN(rows.array_, ReadNpy(path));
    if (rows.array_.rank() == 0) return InvalidArgument(path, " has no rows");
    return rows;
  }

  // Returns fewer at the end, and then none.
  absl::StatusOr<Tensor> Take(int64_t count) {
    return file_ ? TakeRecords(count) : TakeSlice(count);
  }

 private:
  absl::StatusOr<Tensor> TakeSlice(int64_t count) {
    Shape shape = array_.shape();
    shape[0] = std::min(count, shape[0] - next_);
    View view = RowMajor(array_.shape());
    view.offset = std::exchange(next_, next_ + shape[0]) * view.strides[0];
    return Extracted(array_, view, shape);
  }

  absl::StatusOr<Tensor> TakeRecords(int64_t count) {
    std::vector<std::string> records;
    while (std::ssize(records) < count) {
      if (next_ < std::ssize(batch_.records)) {
        records.emplace_back(batch_.records[next_++].payload);
        continue;
      }
      if (batch_.end) break;
      next_ = 0;
      RETURN_IF_ERROR(file_->Read(batch_));
      if (batch_.damage || batch_.end.value_or(EndOfData()).truncated_bytes > 0) {
        return InvalidArgument(path_,
                               " is neither a .npy file nor an intact TFRecord file, near offset ",
                               batch_.damage ? batch_.damage->offset : file_->offset());
      }
    }
    ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(DType::kString, {std::ssize(records)}));
    std::ranges::move(records, tensor.mutable_values<std::string>().begin());
    return tensor;
  }

  std::string path_;
  Tensor array_;
  std::unique_ptr<RecordFile> file_;
  RecordBatch batch_;
  int64_t next_ = 0;
};

class TapsToProfile final : public Listener {
 public:
  explicit TapsToProfile(const Model* model) : model_(*model) {}
  void OnTap(const TapEvent& tap) override { model_.profiler().AddTap(model_, tap, count_++); }

 private:
  const Model& model_;
  int count_ = 0;
};

class ProfileData final : public Command {
 public:
  Help Describe() const override {
    return {
        kProfileHeading.name, kProfileHeading.summary,
        "graphtap profile model.onnx --feed x=train.npy -o training.baseline\n"
        "graphtap profile saved_model --feed examples=train.tfrecord --tap '*/Relu' -o b.baseline"};
  }

  void Declare(Flags& flags) override {
    flags.Argument("MODEL", spec_.path, kModelHelp);
    flags.Option("--feed", "NAME=FILE", files_,
                 "All the rows of an input: a .npy array, or a TFRecord file of tf.Examples");
    flags.Option("--signature", "KEY", spec_.signature, "The signature to run (serving_default)");
    flags.Option("--fetch", "NAME", spec_.fetches, "An output of a model that has no signature");
    flags.Option("--init", "NODE", spec_.init, "A node to run once, before the first step");
    flags.Option("--tap", "TENSOR", taps_, "An inner tensor to profile too, or a pattern");
    flags.Count("--batch-size", batch_size_, 1, 1 << 20, "How many rows each step takes (16)");
    flags.Switch("--words", spec_.profiling.keeps_words,
                 "Keep frequent strings, and not their hashes");
    flags.Option("-o,--out", "FILE", out_, "The new file, for drift --baseline");
    for (const char* const name : {"--feed", "--out"}) flags.Require(name);
  }

  absl::Status Run() override {
    if (LocalFileSystem().Stat(out_).ok()) return absl::AlreadyExistsError(out_ + " exists");
    std::vector<TrainingRows> inputs;
    for (const auto& [name, path] : files_) {
      spec_.streamed.push_back(name);
      ASSIGN_OR_RETURN(inputs.emplace_back(), TrainingRows::Open(path));
    }
    ASSIGN_OR_RETURN(Model model, LoadWithTaps());
    for (int64_t rows = 0;;) {
      std::vector<Tensor> feeds;
      for (TrainingRows& input : inputs) {
        ASSIGN_OR_RETURN(feeds.emplace_back(), input.Take(batch_size_));
        if (feeds.back().dim(0) != feeds[0].dim(0))
          return InvalidArgument("the files have different numbers of rows");
      }
      if (feeds[0].dim(0) == 0) return Save(model, rows);
      RETURN_IF_ERROR(Within(absl::StrCat("the batch from row ", rows), Step(model, feeds)));
      rows += feeds[0].dim(0);
    }
  }

 private:
  absl::StatusOr<Model> LoadWithTaps() {
    spec_.path = ResolveModelPath(spec_.path);
    if (spec_.signature.empty() && spec_.fetches.empty()) spec_.signature = kDefaultSignature;
    spec_.profiling.has_ports = true;
    spec_.session.writable_directories.emplace();
    for (const std::string& tensor : taps_) spec_.taps.push_back({tensor, Tap::As::kProfile});
    ASSIGN_OR_RETURN(Model model, Model::Load(spec_));
    RETURN_IF_ERROR(Within("--tap", model.StartTaps(spec_.taps)));
    RETURN_IF_ERROR(model.Initialize({}));
    return model;
  }

  static absl::Status Step(const Model& model, std::span<const Tensor> feeds) {
    TapsToProfile taps(&model);
    Listener* const listener = &taps;
    ASSIGN_OR_RETURN(const std::vector<Tensor> fetched, model.step().Run(feeds, {&listener, 1}));
    model.profiler().AddStep(model, model.step().recipe(), feeds, fetched);
    model.profiler().Fold(model);
    return absl::OkStatus();
  }

  absl::Status Save(const Model& model, uint64_t rows) const {
    if (rows < kMinProfiledRows)
      return InvalidArgument("a baseline needs ", kMinProfiledRows, " rows, and there are ", rows);
    const proto::Profile profile = model.profiler().TakeWindow(model).value();
    RETURN_IF_ERROR(WriteBaselineFile(out_, std::array{profile.SerializeAsString()}));
    return Say(absl::StrCat("wrote ", out_, ", of ", DescribeProfile(profile)));
  }

  ModelSpec spec_;
  Flags::Pairs files_;
  std::vector<std::string> taps_;
  int64_t batch_size_ = 16;
  std::string out_;
};

}  // namespace

std::unique_ptr<Command> ProfileCommand() { return std::make_unique<ProfileData>(); }

}  // namespace graphtap
