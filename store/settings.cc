#include "store/settings.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <curl/curl.h>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "graphtap/base/file_system.h"

namespace graphtap {
namespace {

using Profile = std::map<std::string, std::string>;

// The first of them that is set and not empty.
std::string FromEnvironment(std::initializer_list<const char*> names) {
  for (const char* const name : names) {
    const char* const value = std::getenv(name);
    if (value != nullptr && *value != '\0') return std::string(absl::StripAsciiWhitespace(value));
  }
  return "";
}

// Adds the keys of [NAME] or [profile NAME]. No message quotes the file.
absl::Status ReadProfile(const char* variable, absl::string_view default_name,
                         const std::string& name, Profile& profile) {
  std::string path = FromEnvironment({variable});
  const bool is_chosen = !path.empty();
  if (!is_chosen) path = absl::StrCat(FromEnvironment({"HOME"}), "/.aws/", default_name);
  const absl::StatusOr<std::string> text = ReadFile(LocalFileSystem(), path, kMiB);
  // A service is often kept out of the home directory.
  const bool is_out_of_reach = !is_chosen && !text.ok() && !IsResourceExhausted(text.status());
  if (absl::IsNotFound(text.status()) || is_out_of_reach) return absl::OkStatus();
  RETURN_IF_ERROR(text.status());
  RETURN_IF_ERROR(Within(path, RefuseUtf16(*text)));

  bool is_ours = false;
  bool is_nested = false;  // Under a line such as "s3 =", indented keys are for that service.
  for (const absl::string_view raw :
       absl::StrSplit(absl::StripPrefix(*text, kByteOrderMark), absl::ByAnyChar("\r\n"),
                      absl::SkipWhitespace())) {
    absl::string_view line = absl::StripAsciiWhitespace(raw);
    if (line[0] == '#' || line[0] == ';' || (is_nested && absl::ascii_isspace(raw[0]))) continue;
    is_nested = absl::EndsWith(line, "=") && line.find('=') == line.size() - 1;
    if (absl::ConsumePrefix(&line, "[")) {
      line = absl::StripAsciiWhitespace(line.substr(0, line.find(']')));
      is_ours = absl::StripAsciiWhitespace(absl::StripPrefix(line, "profile ")) == name;
    } else if (is_ours) {
      const std::pair<absl::string_view, absl::string_view> entry =
          absl::StrSplit(line, absl::MaxSplits('=', 1));
      profile[absl::AsciiStrToLower(absl::StripAsciiWhitespace(entry.first))] =
          std::string(absl::StripAsciiWhitespace(entry.second));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckSettings(const StoreSettings& settings) {
  if (settings.access_key.empty() != settings.secret_key.empty())
    return InvalidArgument("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY must be set together");
  if (!std::ranges::all_of(settings.access_key + settings.session_token, absl::ascii_isgraph))
    return InvalidArgument("AWS_ACCESS_KEY_ID and AWS_SESSION_TOKEN must each be one word");
  if (!std::ranges::all_of(settings.region,
                           [](char byte) { return absl::ascii_isalnum(byte) || byte == '-'; }))
    return InvalidArgument("AWS_REGION is '", settings.region, "', not a name such as eu-west-1");
  if (!settings.endpoint.empty() && !absl::StartsWith(settings.endpoint, "http://") &&
      !absl::StartsWith(settings.endpoint, "https://"))
    return InvalidArgument("the endpoint '", settings.endpoint,
                           "' must start with https:// or http://");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<StoreSettings> StoreSettings::Load(absl::string_view scheme) {
  const std::string chosen = FromEnvironment({"AWS_PROFILE"});
  const std::string name = chosen.empty() ? "default" : chosen;
  Profile profile;
  RETURN_IF_ERROR(ReadProfile("AWS_CONFIG_FILE", "config", name, profile));
  RETURN_IF_ERROR(ReadProfile("AWS_SHARED_CREDENTIALS_FILE", "credentials", name, profile));
  if (profile.empty() && !chosen.empty())
    return InvalidArgument("AWS_PROFILE is '", name, "', and no shared file has that profile");
  const auto get = [&](std::initializer_list<const char*> variables, const char* key) {
    const std::string value = FromEnvironment(variables);
    return value.empty() ? profile[key] : value;
  };

  StoreSettings settings{get({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}, "endpoint_url"),
                         get({"AWS_REGION", "AWS_DEFAULT_REGION"}, "region"),
                         FromEnvironment({"AWS_ACCESS_KEY_ID"}),
                         FromEnvironment({"AWS_SECRET_ACCESS_KEY"}),
                         FromEnvironment({"AWS_SESSION_TOKEN"}),
                         get({"AWS_CA_BUNDLE"}, "ca_bundle")};
  // The three belong together, so they come from one place.
  if (settings.access_key.empty() && settings.secret_key.empty()) {
    settings.access_key = profile["aws_access_key_id"];
    settings.secret_key = profile["aws_secret_access_key"];
    settings.session_token = profile["aws_session_token"];
  }
  if (settings.region.empty()) settings.region = "us-east-1";
  if (scheme == "gs") {
    settings.region = "auto";
    settings.endpoint = FromEnvironment({"STORAGE_EMULATOR_HOST"});
    if (settings.endpoint.empty()) settings.endpoint = "https://storage.googleapis.com";
  }
  RETURN_IF_ERROR(CheckSettings(settings));
  return settings;
}

std::string StoreSettings::UrlOf(const ObjectName& name) const {
  const std::string key = absl::StrReplaceAll(EscapeForSigning(name.key), {{"%2F", "/"}});
  if (!endpoint.empty()) return JoinPath(JoinPath(endpoint, name.bucket), key);
  const std::string host =
      absl::StrCat("s3.", region, ".amazonaws.com", absl::StartsWith(region, "cn-") ? ".cn" : "");
  // Amazon's certificates do not cover a bucket with a dot in a host's name.
  if (absl::StrContains(name.bucket, '.'))
    return JoinPath(absl::StrCat("https://", host, "/", name.bucket), key);
  return absl::StrCat("https://", name.bucket, ".", host, "/", key);
}

std::string EscapeForSigning(const std::string& text) {
  const std::unique_ptr<char, void (*)(void*)> escaped(
      curl_easy_escape(nullptr, text.c_str(), static_cast<int>(text.size())), &curl_free);
  return escaped.get();
}

}  // namespace graphtap
