#include "present/daemon_status.h"

#include "graphtap/reader/request_counts.h"
#include "present/json.h"

namespace graphtap {
namespace {

void AddTextOrNull(const std::string& text, Json& json) {
  if (text.empty()) return json.Null();
  json.String(text);
}

void AddJob(const proto::JobStatus& job, Json& json) {
  const auto add_age = [&](absl::string_view key, bool is_known, double seconds) {
    if (!is_known) return json.Key(key).Null();
    json.Key(key).Number(seconds);
  };
  json.Object([&] {
    json.Key("name").String(job.name());
    json.Key("state").String(job.state());
    json.Key("steps").Number(job.steps());
    json.Key("failures").Number(job.failures());
    json.Key("outcomes").Object([&] {
      const RequestCounts requests = RequestCounts::FromProto(job.requests());
      for (size_t i = 0; i < OutcomeNames().size(); ++i)
        json.Key(OutcomeNames()[i]).Number(requests.CountOf(static_cast<Outcome>(i)));
    });
    json.Key("drops").Number(job.drops());
    json.Key("refusals").Number(job.refusals());
    json.Key("bad_rows").Number(job.bad_rows());
    json.Key("queued").Number(job.queued());
    json.Key("versions").Array(job.versions(), [&](int64_t version) { json.Number(version); });
    json.Key("taps").Array(job.taps(), [&](const std::string& tap) { json.String(tap); });
    AddTextOrNull(job.last_error(), json.Key("last_error"));
    add_age("last_success_seconds", job.has_last_success_seconds(), job.last_success_seconds());
    add_age("running_seconds", job.has_running_seconds(), job.running_seconds());
    AddTextOrNull(job.trouble(), json.Key("trouble"));
  });
}

void AddDisk(const proto::DiskStatus& disk, Json& json) {
  json.Object([&] {
    json.Key("free_bytes").Number(disk.free_bytes());
    json.Key("size_bytes").Number(disk.size_bytes());
    AddTextOrNull(disk.trouble(), json.Key("trouble"));
  });
}

void AddUpload(const proto::UploadStatus& upload, Json& json) {
  json.Object([&] {
    json.Key("destination").String(upload.destination());
    json.Key("segments").Number(upload.segments());
    json.Key("bytes").Number(upload.bytes());
    json.Key("failures").Number(upload.failures());
    json.Key("pending_segments").Number(upload.pending_segments());
    json.Key("lost_segments").Number(upload.lost_segments());
    AddTextOrNull(upload.error(), json.Key("error"));
  });
}

}  // namespace

std::vector<std::string> ListTroubles(const proto::DaemonStatus& status) {
  std::vector<std::string> troubles;
  if (!status.trouble().empty()) troubles.push_back(status.trouble());
  for (const proto::JobStatus& job : status.jobs()) {
    if (!job.trouble().empty()) troubles.push_back("job " + job.name() + ": " + job.trouble());
  }
  if (!status.upload().error().empty()) troubles.push_back("upload: " + status.upload().error());
  if (!status.disk().trouble().empty()) troubles.push_back(status.disk().trouble());
  return troubles;
}

void WriteDaemonStatus(const proto::DaemonStatus& status, Json& json) {
  json.Object([&] {
    json.Key("pid").Number(status.pid());
    json.Key("grpc_listen").Array(status.grpc_listen(), [&](const std::string& address) {
      json.String(address);
    });
    json.Key("listen").Array(status.listen(),
                             [&](const std::string& address) { json.String(address); });
    json.Key("healthy").Bool(ListTroubles(status).empty());
    AddTextOrNull(status.trouble(), json.Key("trouble"));
    if (status.has_upload()) AddUpload(status.upload(), json.Key("upload"));
    if (status.has_disk()) AddDisk(status.disk(), json.Key("disk"));
    json.Key("jobs").Array(status.jobs(), [&](const proto::JobStatus& job) { AddJob(job, json); });
  });
}

}  // namespace graphtap
