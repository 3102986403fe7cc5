#include "store/object_writer.h"

#include <sstream>

#include <pugixml.hpp>

#include "base/status.h"
#include "base/units.h"

namespace graphtap {
namespace {

// A store takes 10,000 parts, so an object can have 156 GiB.
constexpr size_t kPartBytes = 16 * kMiB;

// Returns a field of the reply, or "" unless the whole body is XML and `root` is its root.
std::string ReadField(const StoreReply& reply, const char* root, const char* field) {
  pugi::xml_document document;
  if (!document.load_buffer(reply.body.data(), reply.body.size())) return "";
  return document.child(root).child_value(field);
}

std::string FindFaultInPut(const StoreReply& reply) {
  const bool is_error = !ReadField(reply, "Error", "Code").empty();
  return reply.etag.empty() || is_error ? "with no ETag for what was sent" : "";
}

std::string ReadUploadId(const StoreReply& reply) {
  return ReadField(reply, "InitiateMultipartUploadResult", "UploadId");
}

std::string FindFaultInStart(const StoreReply& reply) {
  return ReadUploadId(reply).empty() ? "gave the upload no id" : "";
}

std::string FindFaultInCompletion(const StoreReply& reply) {
  pugi::xml_document document;
  const bool is_complete = document.load_buffer(reply.body.data(), reply.body.size()) &&
                           !document.child("CompleteMultipartUploadResult").empty();
  return is_complete ? "" : "with no CompleteMultipartUploadResult";
}

class ObjectWriter final : public WritableFile {
 public:
  ObjectWriter(StoreClient* client, ObjectName name, std::function<void()> on_stored)
      : client_(*client), name_(std::move(name)), on_stored_(std::move(on_stored)) {}

  // Aborts an unfinished upload, because the store charges for parts that are left behind.
  ~ObjectWriter() override {
    if (!upload_id_.empty()) Send("DELETE", {{"uploadId", upload_id_}}, "", nullptr).IgnoreError();
  }

  absl::StatusOr<size_t> AppendSome(absl::string_view data) override {
    if (is_stored_) return absl::FailedPreconditionError(name_.ToString() + " is already stored");
    if (part_.size() == kPartBytes) RETURN_IF_ERROR(SendPart());
    data = data.substr(0, kPartBytes - part_.size());
    part_.append(data.data(), data.size());
    return data.size();
  }

  absl::Status Sync() override {
    if (is_stored_) return absl::OkStatus();
    RETURN_IF_ERROR(upload_id_.empty() ? Send("PUT", {}, part_, FindFaultInPut).status()
                                       : JoinParts());
    is_stored_ = true;
    on_stored_();
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<StoreReply> Send(const char* method, std::map<std::string, std::string> query,
                                  absl::string_view body,
                                  decltype(StoreRequest::find_fault) find_fault) {
    return Within("cannot write " + name_.ToString(),
                  client_.Send({method, name_, std::move(query), "", body, std::move(find_fault)}));
  }

  absl::Status SendPart() {
    if (upload_id_.empty()) {
      ASSIGN_OR_RETURN(const StoreReply reply,
                       Send("POST", {{"uploads", ""}}, "", FindFaultInStart));
      upload_id_ = ReadUploadId(reply);
    }
    ASSIGN_OR_RETURN(
        const StoreReply reply,
        Send("PUT", {{"partNumber", absl::StrCat(etags_.size() + 1)}, {"uploadId", upload_id_}},
             part_, FindFaultInPut));
    etags_.push_back(reply.etag);
    part_.clear();
    return absl::OkStatus();
  }

  absl::Status JoinParts() {
    if (!part_.empty()) RETURN_IF_ERROR(SendPart());
    pugi::xml_document document;
    pugi::xml_node list = document.append_child("CompleteMultipartUpload");
    for (size_t i = 0; i < etags_.size(); ++i) {
      pugi::xml_node part = list.append_child("Part");
      part.append_child("PartNumber").text().set(i + 1);
      part.append_child("ETag").text().set(etags_[i].c_str());
    }
    std::ostringstream body;
    document.save(body, "", pugi::format_raw);
    RETURN_IF_ERROR(
        Send("POST", {{"uploadId", upload_id_}}, body.str(), FindFaultInCompletion).status());
    upload_id_.clear();
    return absl::OkStatus();
  }

  StoreClient& client_;
  const ObjectName name_;
  const std::function<void()> on_stored_;
  std::string part_;
  std::string upload_id_;
  std::vector<std::string> etags_;
  bool is_stored_ = false;
};

}  // namespace

std::unique_ptr<WritableFile> WriteObject(StoreClient* client, ObjectName name,
                                          std::function<void()> on_stored) {
  return std::make_unique<ObjectWriter>(client, std::move(name), std::move(on_stored));
}

}  // namespace graphtap
