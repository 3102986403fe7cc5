#include "runtime/graph/graph_file.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

#include "base/status.h"
#include "base/text.h"
#include "graphtap/base/file_system.h"
#include "graphtap/proto/graph.pb.h"
#include "graphtap/runtime/graph.h"
#include "proto/foreign_file.h"
#include "runtime/graph/protobuf_versions.h"

namespace graphtap {
namespace {

constexpr uint64_t kMaxGraphBytes = std::numeric_limits<int>::max();  // Protobuf's own limit.
constexpr int kMaxNesting = 100;

// The name says too little: people save text as .pb. A binary graph always has control bytes,
// since 0x12 introduces each node's op.
bool IsText(absl::string_view contents) {
  return std::ranges::none_of(
      contents, [](char byte) { return absl::ascii_iscntrl(byte) && !absl::ascii_isspace(byte); });
}

absl::Status ParseText(absl::string_view text, bool is_subset, google::protobuf::Message& message) {
  // With lines that end in CR alone, a comment would swallow the rest of the file.
  const std::string lines = absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
  google::protobuf::io::ArrayInputStream stream(lines.data(), static_cast<int>(lines.size()));
  FirstTextError errors;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&errors);
  parser.AllowUnknownField(is_subset);
  parser.AllowUnknownExtension(is_subset);
  parser.SetRecursionLimit(kMaxNesting);
  if (!parser.Parse(&stream, &message))
    errors.status.Update(InvalidArgument("not a text ", message.GetDescriptor()->name()));
  return errors.status;
}

}  // namespace

absl::StatusOr<std::string> ReadGraphFile(const std::string& path) {
  ASSIGN_OR_RETURN(std::string contents, ReadFile(LocalFileSystem(), path, kMaxGraphBytes));
  const absl::string_view head = absl::string_view(contents).substr(0, kForeignFileHeadBytes);
  RETURN_IF_ERROR(RefuseForeignFile(path, head, Expected::kModel));
  return contents;
}

absl::Status ParseBinaryOrText(absl::string_view contents, bool is_subset,
                               google::protobuf::Message& message) {
  if (contents.size() > kMaxGraphBytes) return InvalidArgument("a graph cannot exceed 2 GiB");
  ASSIGN_OR_RETURN(const absl::string_view text, TextOfFile(contents));
  const ProtobufSilencer quiet;
  if (IsText(text)) return ParseText(text, is_subset, message);
  if (message.ParseFromArray(contents.data(), static_cast<int>(contents.size())))
    return absl::OkStatus();
  return InvalidArgument("not a ", message.GetDescriptor()->name(),
                         ": the file is cut off, damaged or of another format, or is nested over ",
                         kMaxNesting, " deep");
}

absl::StatusOr<std::shared_ptr<const Graph>> Graph::Parse(absl::string_view contents,
                                                          const Registry& registry) {
  proto::GraphDef message;
  RETURN_IF_ERROR(ParseBinaryOrText(contents, /*is_subset=*/false, message));
  if (message.node().empty()) return InvalidArgument("the file holds no GraphDef nodes");
  return Create(std::move(message), registry);
}

absl::StatusOr<std::shared_ptr<const Graph>> Graph::Load(const std::string& path,
                                                         const Registry& registry) {
  ASSIGN_OR_RETURN(const std::string contents, ReadGraphFile(path));
  return Within(path, Parse(contents, registry));
}

}  // namespace graphtap
