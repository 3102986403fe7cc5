#include "cli/logs/export/value_files.h"

#include <utility>

#include <absl/strings/ascii.h>

#include "base/status.h"
#include "base/text.h"
#include "graphtap/runtime/npy.h"
#include "present/stored_tensor.h"
#include "present/tensor_json.h"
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

// The result may point into `scratch`.
Media TensorFile(const Batch& batch, const Value& value, const TensorInfo& tensor,
                 std::string& scratch) {
  absl::StatusOr<std::string> encoded = ToNpy(tensor);
  if (encoded.ok()) {
    scratch = *std::move(encoded);
    return {"npy", scratch};
  }
  Warn(absl::StrCat(batch.file, ": offset ", value.offset,
                    ": saved as a TensorProto: ", encoded.status().message()));
  return {"pb", tensor.serialized};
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
  return {TensorFile(batch, value, tensor, scratch)};
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ValueFiles::Save(const Batch& batch, const Value& value) {
  if (const std::optional<Payload> payload = DecodePayload(value))
    return SavePayload(batch, value, *payload);
  std::vector<std::string> paths;
  std::string scratch;
  for (const Media& media : Contents(batch, value, scratch)) {
    ASSIGN_OR_RETURN(paths.emplace_back(), Write(FolderOf(batch, value), absl::StrCat(value.step),
                                                 media.extension, media.bytes));
  }
  return paths;
}

absl::StatusOr<std::vector<std::string>> ValueFiles::SavePayload(const Batch& batch,
                                                                 const Value& value,
                                                                 const Payload& payload) {
  std::vector<std::string> paths;
  if (payload.inputs.empty() && payload.outputs.empty() && payload.body.empty()) {
    if (!value.request_id.empty() && !std::exchange(has_met_no_payload_, true)) {
      Warn(absl::StrCat(
          "request '", value.request_id, "' and any others with no payload get no files: ",
          payload.payload_has_expired ? "its payload has expired"
                                      : "record_requests says which payloads a job keeps"));
    }
    return paths;
  }
  // Callers may use an id again, and the files of two requests must not mix.
  const std::string first_choice =
      JoinPath(FolderOf(batch, value),
               value.request_id.empty() ? absl::StrCat(value.step) : FolderName(value.request_id));
  std::string folder = first_choice;
  for (int64_t& copies = payload_copies_[first_choice]; LocalFileSystem().Stat(folder).ok();)
    folder = absl::StrCat(first_choice, "-", ++copies + 1);

  std::string scratch;
  for (const auto& [side, tensors] :
       {std::pair("inputs", &payload.inputs), std::pair("outputs", &payload.outputs)}) {
    for (const auto& [name, tensor] : *tensors) {
      const Media file = TensorFile(batch, value, tensor, scratch);
      ASSIGN_OR_RETURN(paths.emplace_back(),
                       Write(JoinPath(folder, side), FolderName(name), file.extension, file.bytes));
    }
  }
  if (!payload.body.empty()) {
    ASSIGN_OR_RETURN(paths.emplace_back(), Write(folder, "body", "bin", payload.body));
  } else if (const absl::StatusOr<std::string> body = FormatPredictBody(payload); !body.ok()) {
    Warn(absl::StrCat(folder, " has no body.json: ", body.status().message()));
  } else if (!payload.inputs.empty()) {
    ASSIGN_OR_RETURN(paths.emplace_back(), Write(folder, "body", "json", *body));
  }
  if (payload.payload_is_cut || !payload.omitted.empty())
    Warn(folder + " lacks a part of the payload, which was omitted or was too large to keep");
  return paths;
}

std::string ValueFiles::FolderOf(const Batch& batch, const Value& value) const {
  return JoinPath(JoinPath(directory_, batch.run == "." ? "" : batch.run), FolderName(value.tag));
}

absl::StatusOr<std::string> ValueFiles::Write(const std::string& folder, const std::string& stem,
                                              absl::string_view extension,
                                              absl::string_view bytes) {
  // These two maps only spare the search for a free name.
  constexpr size_t kMaxKeptFolders = 65536;
  if (last_stem_and_copy_.size() > kMaxKeptFolders) {
    last_stem_and_copy_.clear();
    payload_copies_.clear();
  }
  auto& [last_stem, copy] = last_stem_and_copy_[folder];
  if (copy == 0) RETURN_IF_ERROR(LocalFileSystem().CreateDirectories(folder));
  if (stem != last_stem) copy = 0;
  last_stem = stem;
  while (true) {
    ++copy;
    std::string path = JoinPath(
        folder, absl::StrCat(stem, copy > 1 ? absl::StrCat("-", copy) : "", ".", extension));
    absl::Status status = WriteFile(LocalFileSystem(), path, bytes, WriteMode::kCreate);
    if (status.ok()) return path;
    if (!absl::IsAlreadyExists(status)) return status;
  }
}

}  // namespace graphtap
