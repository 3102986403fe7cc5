#include "cli/logs/export/value_files.h"

#include <absl/strings/ascii.h>

#include "base/status.h"
#include "base/text.h"
#include "graphtap/runtime/npy.h"
#include "present/stored_tensor.h"
#include "program/streams.h"

namespace graphtap {
namespace {

// Returns one harmless path component, whatever the tag holds.
std::string FolderName(absl::string_view tag) {
  constexpr size_t kMaxBytes = 200;
  std::string name = ToValidUtf8(tag.substr(0, kMaxBytes / 3));
  for (char& byte : name) {
    if (absl::ascii_isascii(byte) && !absl::ascii_isalnum(byte) && byte != '-' && byte != '.')
      byte = '_';
  }
  return name.empty() || name[0] == '.' || name[0] == '-' ? "_" + name : name;
}

absl::StatusOr<std::string> ToNpy(const TensorInfo& info) {
  ASSIGN_OR_RETURN(const Tensor tensor, LoadStoredTensor(info));
  return EncodeNpy(tensor);
}

// TensorFlow 2 keeps a graph in a string: a Keras model's JSON, or a serialized message.
std::vector<Media> GraphInTensor(const TensorInfo& info, std::string& scratch) {
  const absl::StatusOr<Tensor> tensor = LoadStoredTensor(info);
  if (!tensor.ok() || tensor->dtype() != DType::kString || tensor->size() != 1)
    return {{"pb", info.serialized}};
  scratch = tensor->values<std::string>()[0];
  return {{scratch.starts_with('{') ? "json" : "pb", scratch}};
}

// Returns the contents of the files for a value. They may point into `scratch`.
std::vector<Media> Contents(const Batch& batch, const Value& value, std::string& scratch) {
  if (value.encoding == Value::Encoding::kGraphDef) return {{"pb", value.encoded}};
  if (value.encoding == Value::Encoding::kMetaGraphDef) return {{"meta", value.encoded}};
  const bool is_tensor = value.kind == Kind::kTensor || value.kind == Kind::kGraph;
  if (!is_tensor || DecodeTensors(value).empty()) return DecodeMedia(value);
  const TensorInfo tensor = DecodeTensors(value).at(0);
  if (value.kind == Kind::kGraph) return GraphInTensor(tensor, scratch);
  absl::StatusOr<std::string> encoded = ToNpy(tensor);
  if (encoded.ok()) {
    scratch = *std::move(encoded);
    return {{"npy", scratch}};
  }
  Warn(absl::StrCat(batch.file, ": offset ", value.offset,
                    ": saved as a TensorProto: ", encoded.status().message()));
  return {{"pb", tensor.serialized}};
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ValueFiles::Save(const Batch& batch, const Value& value) {
  std::vector<std::string> paths;
  std::string scratch;
  for (const Media& media : Contents(batch, value, scratch)) {
    const std::string folder =
        JoinPath(JoinPath(directory_, batch.run == "." ? "" : batch.run), FolderName(value.tag));
    ASSIGN_OR_RETURN(paths.emplace_back(), Write(folder, value.step, media.extension, media.bytes));
  }
  return paths;
}

absl::StatusOr<std::string> ValueFiles::Write(const std::string& folder, int64_t step,
                                              absl::string_view extension,
                                              absl::string_view bytes) {
  auto& [last_step, copy] = last_step_and_copy_[folder];
  if (copy == 0) RETURN_IF_ERROR(LocalFileSystem().CreateDirectories(folder));
  if (step != last_step) copy = 0;
  last_step = step;
  while (true) {
    ++copy;
    std::string path = JoinPath(
        folder, absl::StrCat(step, copy > 1 ? absl::StrCat("-", copy) : "", ".", extension));
    absl::Status status = WriteFile(LocalFileSystem(), path, bytes, WriteMode::kCreate);
    if (status.ok()) return path;
    if (!absl::IsAlreadyExists(status)) return status;
  }
}

}  // namespace graphtap
