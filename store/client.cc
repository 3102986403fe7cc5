#include "store/client.h"

#include <array>
#include <random>

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/time/clock.h>
#include <curl/curl.h>
#include <openssl/evp.h>
#include <pugixml.hpp>

#include "base/status.h"
#include "base/units.h"
#include "graphtap/base/clock.h"

namespace graphtap {
namespace {

constexpr int kTries = 4;
constexpr absl::Duration kFirstPause = absl::Milliseconds(200);
constexpr absl::Duration kOutageMemory = absl::Seconds(1);
constexpr long kConnectSeconds = 10;
constexpr long kStallSeconds = 30;
constexpr size_t kMaxReplyBytes = 16 * kMiB;

using HeaderList = std::unique_ptr<curl_slist, void (*)(curl_slist*)>;

std::string Digest(const EVP_MD* algorithm, absl::string_view bytes) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  EVP_Digest(bytes.data(), bytes.size(), digest.data(), &size, algorithm, nullptr);
  return {digest.begin(), digest.begin() + size};
}

bool HasBody(const StoreRequest& request) { return request.method[0] == 'P'; }

HeaderList MakeHeaders(const StoreRequest& request, const StoreSettings& settings) {
  HeaderList list(nullptr, &curl_slist_free_all);
  const auto add = [&](const std::string& line) {
    list.reset(curl_slist_append(list.release(), line.c_str()));
  };
  add("x-amz-content-sha256: " + absl::BytesToHexString(Digest(EVP_sha256(), request.body)));
  if (!settings.credentials.session_token.empty())
    add("x-amz-security-token: " + settings.credentials.session_token);
  if (!request.range.empty()) add("Range: bytes=" + request.range);
  if (HasBody(request)) {
    add("Content-MD5: " + absl::Base64Escape(Digest(EVP_md5(), request.body)));
    add("Content-Type: application/octet-stream");
  }
  return list;
}

// The map's order is the one that the signature needs.
std::string MakeUrl(const StoreRequest& request, const StoreSettings& settings) {
  std::string url = settings.UrlOf(request.object);
  const char* separator = "?";
  for (const auto& [key, value] : request.query)
    absl::StrAppend(&url, std::exchange(separator, "&"), key, "=", EscapeForSigning(value));
  return url;
}

size_t Collect(char* bytes, size_t /*one*/, size_t size, void* body) {
  static_cast<std::string*>(body)->append(bytes, size);
  return static_cast<std::string*>(body)->size() <= kMaxReplyBytes ? size : 0;
}

int AbortIfSet(void* flag, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return flag != nullptr && *static_cast<const std::atomic<bool>*>(flag) ? 1 : 0;
}

std::string HeaderOf(CURL* curl, const char* name) {
  curl_header* header = nullptr;
  return curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK ? header->value
                                                                                 : "";
}

void SetSecurity(CURL* curl, const StoreSettings& settings) {
  // Or "a/../b" would be signed as one key and sent as another.
  curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
  if (!settings.ca_bundle.empty())
    curl_easy_setopt(curl, CURLOPT_CAINFO, settings.ca_bundle.c_str());
  if (settings.credentials.access_key.empty()) return;
  curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, ("aws:amz:" + settings.region + ":s3").c_str());
  curl_easy_setopt(curl, CURLOPT_USERNAME, settings.credentials.access_key.c_str());
  curl_easy_setopt(curl, CURLOPT_PASSWORD, settings.credentials.secret_key.c_str());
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

absl::Status Judge(const StoreRequest& request, const StoreSettings& settings,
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

StoreClient::Handle StoreClient::TakeHandle() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) return {curl_easy_init(), &curl_easy_cleanup};
  Handle handle = std::move(idle_.back());
  idle_.pop_back();
  return handle;
}

absl::StatusOr<StoreReply> StoreClient::Try(const StoreRequest& request,
                                            const StoreSettings& settings) {
  Handle handle = TakeHandle();
  CURL* const curl = handle.get();
  if (curl == nullptr) return absl::InternalError("cannot start libcurl");
  StoreReply reply;
  std::array<char, CURL_ERROR_SIZE> error{};
  const HeaderList headers = MakeHeaders(request, settings);
  curl_easy_setopt(curl, CURLOPT_URL, MakeUrl(request, settings).c_str());
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  if (HasBody(request)) {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE,
                     static_cast<curl_off_t>(request.body.size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
  }
  SetSecurity(curl, settings);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, kStallSeconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, error.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Collect);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply.body);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, &AbortIfSet);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, cancelled_);

  const CURLcode result = curl_easy_perform(curl);
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  reply.status = static_cast<int>(status);
  reply.etag = HeaderOf(curl, "ETag");
  reply.content_range = HeaderOf(curl, "Content-Range");
  reply.region = HeaderOf(curl, "x-amz-bucket-region");
  curl_easy_reset(curl);
  {
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(handle));
  }

  if (result == CURLE_WRITE_ERROR)
    return absl::ResourceExhaustedError("the store's reply is over " + FormatBytes(kMaxReplyBytes));
  if (result != CURLE_OK)
    return absl::UnavailableError(error[0] != '\0' ? error.data() : curl_easy_strerror(result));
  RETURN_IF_ERROR(Judge(request, settings, reply));
  return reply;
}

absl::StatusOr<StoreReply> StoreClient::Send(const StoreRequest& request) {
  if (const std::lock_guard lock(mutex_); SystemClock().Elapsed() < outage_until_) return outage_;
  // Each time, so that keys which another program renews are picked up.
  ASSIGN_OR_RETURN(StoreSettings settings, StoreSettings::Load(request.object.scheme));
  if (!settings.credential_process.empty()) {
    ASSIGN_OR_RETURN(settings.credentials, credential_process_.Get(settings.credential_process));
  }
  // Only Amazon issues such tokens, and Google has no business seeing one.
  if (request.object.scheme == "gs") settings.credentials.session_token.clear();
  thread_local std::minstd_rand random(std::random_device{}());
  for (int tries = 1; !is_cancelled(); ++tries) {
    absl::StatusOr<StoreReply> reply = Try(request, settings);
    if (absl::IsPermissionDenied(reply.status())) credential_process_.Forget();
    if (!absl::IsUnavailable(reply.status())) return reply;
    if (tries == kTries) {
      const std::lock_guard lock(mutex_);
      outage_until_ = SystemClock().Elapsed() + kOutageMemory;
      return outage_ = reply.status();
    }
    // At random, so that a fleet does not come back all at once.
    absl::SleepFor(kFirstPause * (1 << tries) * std::uniform_real_distribution(0.25, 0.75)(random));
  }
  return absl::CancelledError("cancelled");
}

}  // namespace graphtap
