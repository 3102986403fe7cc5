#include "store/credential_process.h"

#include <map>

#include <rapidjson/reader.h>

#include "base/status.h"
#include "graphtap/base/clock.h"
#include "store/shell_command.h"

namespace graphtap {
namespace {

// Credentials are renewed this long before they expire, or halfway through a shorter life.
constexpr absl::Duration kRenewalMargin = absl::Minutes(5);

// Gathers the strings and numbers of a JSON object, as text.
class MemberReader : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, MemberReader> {
 public:
  bool Key(const char* text, size_t size, bool /*copy*/) {
    key_.assign(text, size);
    return true;
  }
  bool String(const char* text, size_t size, bool /*copy*/) {
    if (depth_ == 1) members[key_].assign(text, size);
    return depth_ > 0;
  }
  bool StartObject() {
    ++depth_;
    return true;
  }
  bool EndObject(size_t /*count*/) {
    --depth_;
    return true;
  }
  bool Default() const { return depth_ > 0; }

  std::map<std::string, std::string> members;

 private:
  std::string key_;
  int depth_ = 0;
};

}  // namespace

absl::StatusOr<Credentials> CredentialProcess::Get(const std::string& command) {
  const MutexLock lock(mutex_);
  if (command != command_ || SystemClock().Now() >= renewal_) {
    const absl::Status status = Renew(command);
    // If renewal fails, the old credentials are used until they expire.
    if (!status.ok() && (command != command_ || SystemClock().Now() >= expiry_))
      return Within("credential_process", status);
  }
  return credentials_;
}

void CredentialProcess::Forget() {
  const MutexLock lock(mutex_);
  command_.clear();
}

absl::Status CredentialProcess::Renew(const std::string& command) {
  ASSIGN_OR_RETURN(const std::string output, RunShellCommand(command, cancelled_));
  MemberReader reader;
  rapidjson::StringStream stream(output.c_str());
  constexpr unsigned kFlags =
      rapidjson::kParseIterativeFlag | rapidjson::kParseNumbersAsStringsFlag;
  if (rapidjson::Reader().Parse<kFlags>(stream, reader).IsError())
    return InvalidArgument("its output is not a JSON object");
  std::map<std::string, std::string>& json = reader.members;
  if (json["Version"] != "1") return InvalidArgument("its output must have \"Version\": 1");
  Credentials credentials{json["AccessKeyId"], json["SecretAccessKey"], json["SessionToken"]};
  RETURN_IF_ERROR(CheckCredentials(credentials, "AccessKeyId and SecretAccessKey"));
  absl::Time expiry = absl::InfiniteFuture();
  if (!json["Expiration"].empty() &&
      !absl::ParseTime(absl::RFC3339_full, json["Expiration"], &expiry, nullptr)) {
    return InvalidArgument("its Expiration is not a time such as 2026-12-24T03:00:00Z");
  }
  command_ = command;
  credentials_ = std::move(credentials);
  expiry_ = expiry;
  renewal_ = expiry - std::min(kRenewalMargin, (expiry - SystemClock().Now()) / 2);
  return absl::OkStatus();
}

}  // namespace graphtap
