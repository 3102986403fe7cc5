#include "store/listing.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <pugixml.hpp>

#include "base/status.h"

namespace graphtap {
namespace {

std::pair<std::string, std::string> SplitKey(const std::string& key) {
  const size_t slash = key.rfind('/');
  return {slash == std::string::npos ? "" : key.substr(0, slash), key.substr(slash + 1)};
}

// Returns false for a key such as "a/../b" or the marker "a/", which would name another place if it
// were copied to a disk.
bool IsPathLike(absl::string_view key) {
  for (const absl::string_view part : absl::StrSplit(key, '/')) {
    if (part.empty() || part == "." || part == "..") return false;
  }
  return true;
}

// The result must be the same in every process, since cursors store it.
uint64_t IdentityOf(const std::string& text) { return std::hash<std::string>()(text); }

absl::StatusOr<FileInfo> ReadEntry(const ObjectName& name, const pugi::xml_node& entry) {
  FileInfo info{.identity = IdentityOfObject(name, entry.child_value("ETag"))};
  if (absl::SimpleAtoi(entry.child_value("Size"), &info.size) &&
      absl::ParseTime(absl::RFC3339_full, entry.child_value("LastModified"), &info.modified,
                      nullptr))
    return info;
  return absl::DataLossError("the store's listing has no size or time for " + name.key);
}

std::string FindFaultInPage(const StoreReply& reply, pugi::xml_document& document) {
  const bool is_listing = document.load_buffer(reply.body.data(), reply.body.size()) &&
                          !document.child("ListBucketResult").empty();
  return is_listing ? "" : "the reply is no listing; is the endpoint an S3 API?";
}

}  // namespace

uint64_t IdentityOfObject(const ObjectName& name, const std::string& etag) {
  return IdentityOf(name.ToString() + etag);
}

absl::StatusOr<StoreListing> StoreListing::FetchOne(StoreClient& client, const ObjectName& name) {
  StoreListing listing;
  RETURN_IF_ERROR(listing.AddPages(client, name, /*is_one_object=*/true));
  return listing;
}

absl::StatusOr<StoreListing> StoreListing::Fetch(StoreClient& client, const ObjectName& root) {
  StoreListing listing;
  if (root.key.empty()) listing.MakeDirectory("");
  RETURN_IF_ERROR(listing.AddPages(client, root, /*is_one_object=*/false));
  if (listing.directories_.empty())
    RETURN_IF_ERROR(listing.AddPages(client, root, /*is_one_object=*/true));
  return listing;
}

absl::Status StoreListing::AddPages(StoreClient& client, const ObjectName& root,
                                    bool is_one_object) {
  const std::string prefix = is_one_object || root.key.empty() ? root.key : root.key + "/";
  pugi::xml_document document;
  StoreRequest request{
      .object = {root.scheme, root.bucket},
      .query = {{"list-type", "2"}, {"max-keys", is_one_object ? "1" : "1000"}, {"prefix", prefix}},
      .find_fault = [&](const StoreReply& reply) { return FindFaultInPage(reply, document); }};
  for (size_t pages = 0; pages < kMaxListedObjects / 100; ++pages) {
    RETURN_IF_ERROR(client.Send(request).status());
    const pugi::xml_node page = document.child("ListBucketResult");
    for (const pugi::xml_node& entry : page.children("Contents")) {
      const std::string key = entry.child_value("Key");
      if (!IsPathLike(key) || (is_one_object ? key != prefix : !absl::StartsWith(key, prefix)))
        continue;
      ASSIGN_OR_RETURN(const FileInfo info, ReadEntry({root.scheme, root.bucket, key}, entry));
      Add(key, info);
    }
    if (objects_ > kMaxListedObjects) break;
    const std::string token = page.child_value("NextContinuationToken");
    if (is_one_object || !page.child("IsTruncated").text().as_bool(!token.empty()))
      return absl::OkStatus();
    std::string& last_token = request.query["continuation-token"];
    if (token.empty() || token == last_token)
      return absl::DataLossError("the store's listing is cut off, and does not say how to go on");
    last_token = token;
  }
  return absl::ResourceExhaustedError(
      absl::StrCat("there are over ", kMaxListedObjects, " objects; give a longer prefix"));
}

StoreListing::Directory& StoreListing::MakeDirectory(const std::string& key) {
  const auto [entry, is_new] = directories_.try_emplace(key);
  if (!is_new) return entry->second;
  entry->second.info.identity = IdentityOf(key + "/");
  if (!key.empty()) {
    auto [parent_key, name] = SplitKey(key);
    Directory& parent = MakeDirectory(parent_key);
    parent.subdirectories.push_back(std::move(name));
    parent.info.size += entry->second.info.identity;
  }
  return entry->second;
}

void StoreListing::Add(const std::string& key, const FileInfo& info) {
  const auto [parent_key, name] = SplitKey(key);
  Directory& parent = MakeDirectory(parent_key);
  parent.files[name] = info;
  parent.info.size += info.identity;
  parent.info.modified = std::max(parent.info.modified, info.modified);
  ++objects_;
}

const FileInfo* StoreListing::Find(const std::string& key) const {
  if (const auto found = directories_.find(key); found != directories_.end())
    return &found->second.info;
  const auto [parent_key, name] = SplitKey(key);
  const auto parent = directories_.find(parent_key);
  if (parent == directories_.end()) return nullptr;
  const auto file = parent->second.files.find(name);
  return file == parent->second.files.end() ? nullptr : &file->second;
}

std::vector<DirectoryEntry> StoreListing::List(const std::string& key) const {
  std::vector<DirectoryEntry> entries;
  const auto found = directories_.find(key);
  if (found == directories_.end()) return entries;
  entries.reserve(found->second.subdirectories.size() + found->second.files.size());
  for (const std::string& name : found->second.subdirectories) entries.push_back({name, true});
  for (const auto& [name, info] : found->second.files) entries.push_back({name});
  return entries;
}

}  // namespace graphtap
