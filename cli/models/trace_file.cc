#include "cli/models/trace_file.h"

#include "base/status.h"
#include "base/units.h"
#include "graphtap/base/clock.h"
#include "present/json.h"
#include "program/streams.h"

namespace graphtap {
namespace {

constexpr int64_t kMaxSpans = 1'000'000;

constexpr absl::string_view kTraceStart = R"({"displayTimeUnit":"ns","traceEvents":[
{"name":"thread_name","ph":"M","pid":1,"tid":1,"args":{"name":"host"}},
{"name":"thread_name","ph":"M","pid":1,"tid":2,"args":{"name":"gpu"}})";

const char* CategoryOf(const Span& span) {
  if (span.kind == Span::Kind::kHost) return "host";
  return span.kind == Span::Kind::kGpu ? "gpu" : "copy";
}

}  // namespace

absl::StatusOr<std::unique_ptr<TraceFile>> TraceFile::Create(const std::string& path) {
  ASSIGN_OR_RETURN(auto file, LocalFileSystem().OpenForWriting(path, WriteMode::kOverwrite));
  return std::unique_ptr<TraceFile>(new TraceFile(std::move(file)));
}

TraceFile::TraceFile(std::unique_ptr<WritableFile> file)
    : file_(std::move(file)), origin_(SystemClock().Elapsed()), unwritten_(kTraceStart) {}

void TraceFile::OnOp(const Node& node, absl::Duration time) {
  if (also_ != nullptr) also_->OnOp(node, time);
}

void TraceFile::OnSpan(const Node& node, const Span& span) {
  if (also_ != nullptr) also_->OnSpan(node, span);
  if (spans_ == kMaxSpans) Warn(absl::StrCat("the trace ends here, at ", kMaxSpans, " events"));
  ++spans_;
  if (spans_ > kMaxSpans) return;
  const bool is_on_host = span.kind == Span::Kind::kHost;
  const bool is_copy = !is_on_host && span.kind != Span::Kind::kGpu;
  const char* const copy = span.kind == Span::Kind::kCopyToGpu ? "MEMCPYHtoD" : "MEMCPYDtoH";
  unwritten_ += ",\n";
  Json json(&unwritten_);
  json.Object([&] {
    json.Key("name").String(is_copy ? copy : node.name);
    json.Key("cat").String(CategoryOf(span));
    json.Key("ph").String("X");
    json.Key("pid").Number(1);
    json.Key("tid").Number(is_on_host ? 1 : 2);
    json.Key("ts").Number(absl::ToDoubleMicroseconds(span.start - origin_));
    json.Key("dur").Number(absl::ToDoubleMicroseconds(span.length));
    json.Key("args").Object([&] {
      json.Key("node").String(node.name);
      json.Key("op").String(node.op);
      if (is_copy) json.Key("bytes").Number(span.bytes);
    });
  });
  if (unwritten_.size() > kMiB) Flush();
}

void TraceFile::Flush() {
  if (status_.ok()) status_ = file_->Append(unwritten_);
  unwritten_.clear();
}

absl::Status TraceFile::Close() {
  if (file_ == nullptr) return status_;
  unwritten_ += "\n]}\n";
  Flush();
  file_.reset();
  return status_;
}

}  // namespace graphtap
