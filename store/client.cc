#include "store/client.h"

#include <array>
#include <random>

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/time/clock.h>
#include <pugixml.hpp>

#include "base/status.h"
#include "base/units.h"
#include "graphtap/base/clock.h"
#include "store/libraries.h"
#include "store/signature.h"

namespace graphtap {
namespace {

constexpr int kTries = 4;
constexpr absl::Duration kFirstPause = absl::Milliseconds(200);
constexpr absl::Duration kOutageLifetime = absl::Seconds(1);
constexpr long kConnectSeconds = 10;
constexpr long kStallSeconds = 30;
constexpr size_t kMaxReplyBytes = 16 * kMiB;

using HeaderList = std::unique_ptr<curl_slist, void (*)(curl_slist*)>;

bool HasBody(const StoreRequest& request) { return request.method[0] == 'P'; }

HeaderList MakeHeaders(const StoreLibraries& libraries, const StoreRequest& request,
                       const std::string& url, const StoreSettings& settings) {
  const CryptoFunctions& crypto = libraries.crypto;
  StoreHeaders headers;
  headers["x-amz-content-sha256"] =
      absl::BytesToHexString(Digest(crypto, crypto.sha256(), request.body));
  if (!settings.credentials.session_token.empty())
    headers["x-amz-security-token"] = settings.credentials.session_token;
  if (!request.range.empty()) headers["range"] = "bytes=" + request.range;
  if (HasBody(request)) {
    headers["content-md5"] = absl::Base64Escape(Digest(crypto, crypto.md5(), request.body));
    headers["content-type"] = "application/octet-stream";
  }
  if (!settings.credentials.access_key.empty())
    Sign(crypto, settings, absl::Now(), request.method, url, headers);

  HeaderList list(nullptr, libraries.curl.slist_free_all);
  for (const auto& [name, value] : headers)
    list.reset(
        libraries.curl.slist_append(list.release(), absl::StrCat(name, ": ", value).c_str()));
  return list;
}

// The signature needs the query's keys in sorted order, which is the map's order.
std::string MakeUrl(const StoreRequest& request, const StoreSettings& settings) {
  std::string url = settings.UrlOf(request.object);
  const char* separator = "?";
  for (const auto& [key, value] : request.query) {
    absl::StrAppend(&url, separator, key, "=", EscapeForSigning(value));
    separator = "&";
  }
  return url;
}

size_t AppendToBody(char* bytes, size_t /*one*/, size_t size, void* body) {
  static_cast<std::string*>(body)->append(bytes, size);
  return static_cast<std::string*>(body)->size() <= kMaxReplyBytes ? size : 0;
}

int AbortIfSet(void* flag, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return flag != nullptr && *static_cast<const std::atomic<bool>*>(flag) ? 1 : 0;
}

std::string HeaderOf(const CurlFunctions& curl, CURL* handle, const char* name) {
  curl_header* header = nullptr;
  return curl.easy_header(handle, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK ? header->value
                                                                                   : "";
}

void SetSecurity(const CurlFunctions& curl, CURL* handle, const StoreSettings& settings) {
  // Without this, "a/../b" would be signed as one key and sent as another.
  curl.easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
  if (!settings.ca_bundle.empty())
    curl.easy_setopt(handle, CURLOPT_CAINFO, settings.ca_bundle.c_str());
}

absl::StatusCode CodeOf(int status, absl::string_view code) {
  using enum absl::StatusCode;
  // A wrong checksum means that the bytes were damaged on the way.
  if (status >= 500 || status == 429 || status / 100 == 2 || code == "RequestTimeout" ||
      code == "BadDigest" || code == "XAmzContentSHA256Mismatch")
    return kUnavailable;
  if (status == 401 || status == 403 || code == "ExpiredToken") return kPermissionDenied;
  if (status == 416) return kOutOfRange;
  return status == 404 ? kNotFound : kFailedPrecondition;
}

// Returns the error that a reply stands for, or OK.
absl::Status CheckReply(const StoreRequest& request, const StoreSettings& settings,
                        const StoreReply& reply) {
  constexpr size_t kMaxMessageBytes = 300;
  std::string fault;
  if (reply.status / 100 == 2) {
    if (request.find_fault) fault = request.find_fault(reply);
    if (fault.empty()) return absl::OkStatus();
  }
  pugi::xml_document document;
  document.load_buffer(reply.body.data(), reply.body.size());
  const pugi::xml_node error = document.child("Error");

  std::string message = absl::StrCat("the store answered ", reply.status);
  if (!error.empty()) {
    absl::StrAppend(&message, " ", error.child_value("Code"), ": ", error.child_value("Message"));
  } else if (!fault.empty()) {
    absl::StrAppend(&message, ", but ", fault);
  }
  message.resize(std::min(message.size(), kMaxMessageBytes));
  if (!reply.region.empty() && reply.region != settings.region && reply.status != 404)
    absl::StrAppend(&message, " (set AWS_REGION=", reply.region, ")");
  if (reply.status == 403 && settings.credentials.access_key.empty())
    message += " (set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY)";
  return {CodeOf(reply.status, error.child_value("Code")), message};
}

}  // namespace

StoreClient::Handle StoreClient::TakeHandle(const StoreLibraries& libraries) {
  const MutexLock lock(mutex_);
  if (idle_.empty()) return {libraries.curl.easy_init(), libraries.curl.easy_cleanup};
  Handle handle = std::move(idle_.back());
  idle_.pop_back();
  return handle;
}

absl::StatusOr<StoreReply> StoreClient::SendOnce(const StoreRequest& request,
                                                 const StoreSettings& settings) {
  ASSIGN_OR_RETURN(const StoreLibraries* const libraries, LoadStoreLibraries());
  const CurlFunctions& curl = libraries->curl;
  Handle owned_handle = TakeHandle(*libraries);
  CURL* const handle = owned_handle.get();
  if (handle == nullptr) return absl::InternalError("cannot start libcurl");
  StoreReply reply;
  std::array<char, CURL_ERROR_SIZE> error{};
  const std::string url = MakeUrl(request, settings);
  const HeaderList headers = MakeHeaders(*libraries, request, url, settings);
  curl.easy_setopt(handle, CURLOPT_URL, url.c_str());
  curl.easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request.method);
  curl.easy_setopt(handle, CURLOPT_HTTPHEADER, headers.get());
  if (HasBody(request)) {
    curl.easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE,
                     static_cast<curl_off_t>(request.body.size()));
    curl.easy_setopt(handle, CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
  }
  SetSecurity(curl, handle, settings);
  curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl.easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl.easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, kStallSeconds);
  curl.easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl.easy_setopt(handle, CURLOPT_ERRORBUFFER, error.data());
  curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, &AppendToBody);
  curl.easy_setopt(handle, CURLOPT_WRITEDATA, &reply.body);
  curl.easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
  curl.easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, &AbortIfSet);
  curl.easy_setopt(handle, CURLOPT_XFERINFODATA, cancelled_);

  const CURLcode result = curl.easy_perform(handle);
  long status = 0;
  curl.easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
  reply.status = static_cast<int>(status);
  reply.etag = HeaderOf(curl, handle, "ETag");
  reply.content_range = HeaderOf(curl, handle, "Content-Range");
  reply.region = HeaderOf(curl, handle, "x-amz-bucket-region");
  curl.easy_reset(handle);
  {
    const MutexLock lock(mutex_);
    idle_.push_back(std::move(owned_handle));
  }

  if (result == CURLE_WRITE_ERROR)
    return absl::ResourceExhaustedError("the store's reply is over " + FormatBytes(kMaxReplyBytes));
  if (result != CURLE_OK)
    return absl::UnavailableError(error[0] != '\0' ? error.data() : curl.easy_strerror(result));
  RETURN_IF_ERROR(CheckReply(request, settings, reply));
  return reply;
}

absl::StatusOr<StoreReply> StoreClient::Send(const StoreRequest& request) {
  {
    const MutexLock lock(mutex_);
    if (SystemClock().Elapsed() < outage_until_) return outage_;
  }
  // The settings are read for each request, so that keys which another program renews are picked
  // up.
  ASSIGN_OR_RETURN(StoreSettings settings, StoreSettings::Load(request.object.scheme));
  if (!settings.credential_process.empty()) {
    ASSIGN_OR_RETURN(settings.credentials, credential_process_.Get(settings.credential_process));
  }
  // Only Amazon issues such tokens, and one must not be disclosed to Google.
  if (request.object.scheme == "gs") settings.credentials.session_token.clear();
  thread_local std::minstd_rand random(std::random_device{}());
  for (int tries = 1; !is_cancelled(); ++tries) {
    absl::StatusOr<StoreReply> reply = SendOnce(request, settings);
    if (absl::IsPermissionDenied(reply.status())) credential_process_.Forget();
    if (!absl::IsUnavailable(reply.status())) return reply;
    if (tries == kTries) {
      const MutexLock lock(mutex_);
      outage_until_ = SystemClock().Elapsed() + kOutageLifetime;
      outage_ = reply.status();
      return reply;
    }
    // The pause is random, so that a fleet does not come back all at once.
    absl::SleepFor(kFirstPause * (1 << tries) * std::uniform_real_distribution(0.25, 0.75)(random));
  }
  return absl::CancelledError("cancelled");
}

}  // namespace graphtap
