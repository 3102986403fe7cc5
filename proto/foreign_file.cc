#include "proto/foreign_file.h"

#include <algorithm>
#include <array>

#include <absl/strings/match.h>

#include "base/status.h"
#include "proto/frame.h"
#include "proto/segment_name.h"

namespace graphtap {
namespace {

struct ForeignFormat {
  absl::string_view what;
  absl::string_view how_to_get_a_model;
  absl::string_view how_to_get_a_log;
};

constexpr absl::string_view kKerasLogs = "give the log_dir of keras.callbacks.TensorBoard";
constexpr absl::string_view kAnyLogs = "give a directory with tfevents files";

constexpr ForeignFormat kLfsPointer = {"only a Git LFS pointer", "run git lfs pull",
                                       "run git lfs pull"};
constexpr ForeignFormat kPyTorch = {"a PyTorch model or checkpoint",
                                    "make an ONNX file with torch.onnx.export()",
                                    "give the log_dir of its SummaryWriter"};
constexpr ForeignFormat kKeras = {"a Keras model, which holds no graph",
                                  "load it, and make a SavedModel with model.export()", kKerasLogs};
constexpr ForeignFormat kHdf5 = {"in HDF5, the format of older Keras models and their weights",
                                 "load it, and make a SavedModel with model.export()", kKerasLogs};
constexpr ForeignFormat kTfLite = {
    "a TensorFlow Lite model",
    "give the SavedModel that it was converted from, or make an ONNX file with tf2onnx", kAnyLogs};
constexpr ForeignFormat kWeights = {"a model's weights, with no graph",
                                    "load them, and export the model as ONNX or as a SavedModel",
                                    kAnyLogs};
constexpr ForeignFormat kZip = {"a zip archive", "unzip it first", "unzip it first"};

constexpr absl::string_view kZipMagic = "PK\x03\x04";

const ForeignFormat* FindByContents(absl::string_view head) {
  // PyTorch before 1.6 wrote a pickle that starts with this number.
  constexpr absl::string_view kOldTorchMagic = "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8";
  if (absl::StartsWith(head, "version https://git-lfs.")) return &kLfsPointer;
  if (absl::StartsWith(head, "\x89HDF\r\n\x1a\n")) return &kHdf5;
  if (absl::StartsWith(absl::ClippedSubstr(head, 4), "TFL3")) return &kTfLite;
  if (absl::StartsWith(head, kOldTorchMagic)) return &kPyTorch;
  if (!absl::StartsWith(head, kZipMagic)) return nullptr;
  // A zip archive starts with the name of its first member.
  if (absl::StrContains(head, "/data.pkl")) return &kPyTorch;
  return absl::StrContains(head, "keras_version") ? &kKeras : nullptr;
}

const ForeignFormat* FindByExtension(absl::string_view path) {
  static constexpr auto kExtensions =
      std::to_array<std::pair<absl::string_view, const ForeignFormat*>>(
          {{".pt", &kPyTorch},
           {".pth", &kPyTorch},
           {".pt2", &kPyTorch},
           {".keras", &kKeras},
           {".h5", &kHdf5},
           {".hdf5", &kHdf5},
           {".tflite", &kTfLite},
           {".safetensors", &kWeights},
           {".gguf", &kWeights}});
  // An event file's name ends in that of its host, which may be in Portugal's .pt.
  if (IsEventFileName(path.substr(path.rfind('/') + 1))) return nullptr;
  for (const auto& [extension, format] : kExtensions) {
    if (absl::EndsWithIgnoreCase(path, extension)) return format;
  }
  return nullptr;
}

}  // namespace

absl::Status RefuseForeignFile(absl::string_view path, absl::string_view head, Expected expected) {
  const bool starts_with_record = head.size() >= kFrameHeaderBytes && CheckedLength(head.data());
  if (expected == Expected::kRecords && starts_with_record) return absl::OkStatus();
  const ForeignFormat* format = FindByContents(head);
  if (format == nullptr) format = FindByExtension(path);
  if (format == nullptr && absl::StartsWith(head, kZipMagic)) format = &kZip;
  if (format == nullptr) return absl::OkStatus();
  return InvalidArgument(
      path, ": the file is ", format->what, "; ",
      expected == Expected::kModel ? format->how_to_get_a_model : format->how_to_get_a_log);
}

}  // namespace graphtap
