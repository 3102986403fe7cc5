#include "store/settings.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>

#include "base/status.h"
#include "graphtap/base/file_system.h"
#include "store/shared_file.h"

namespace graphtap {
namespace {

using Names = std::initializer_list<const char*>;

// A value, and what to call it in an error.
struct Setting {
  explicit operator bool() const { return !value.empty(); }

  std::string value;
  std::string source;
};

absl::Status Unsupported(const Setting& setting, absl::string_view advice) {
  return absl::UnimplementedError(
      absl::StrCat("graphtap does not support ", setting.source, "; ", advice));
}

// The environment, and the profile that it chooses.
class Sources {
 public:
  static absl::StatusOr<Sources> Read() {
    Sources sources;
    ASSIGN_OR_RETURN(sources.config, SharedFile::Read("AWS_CONFIG_FILE", "config"));
    ASSIGN_OR_RETURN(sources.keys, SharedFile::Read("AWS_SHARED_CREDENTIALS_FILE", "credentials"));
    const Setting chosen = sources.Find({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"}, {});
    if (!chosen) return sources;
    sources.profile = chosen.value;
    if (sources.config.profiles.contains(chosen.value) ||
        sources.keys.profiles.contains(chosen.value))
      return sources;
    return InvalidArgument(chosen.source, " is '", chosen.value,
                           "', and no shared file has that profile");
  }

  Setting Find(const SharedFile& file, const std::string& key) const {
    const auto section = file.profiles.find(profile);
    if (section == file.profiles.end() || !section->second.contains(key)) return {};
    return {section->second.at(key),
            absl::StrCat(key, " in profile '", profile, "' of ", file.path)};
  }

  // Returns the first of the variables, or else the first of the profile's keys, that is set.
  Setting Find(Names variables, Names profile_keys) const {
    for (const char* const variable : variables) {
      if (std::string value = ReadVariable(variable); !value.empty())
        return {std::move(value), variable};
    }
    for (const char* const key : profile_keys) {
      for (const SharedFile* const file : {&keys, &config}) {
        if (Setting setting = Find(*file, key)) return setting;
      }
    }
    return {};
  }

  SharedFile config;
  SharedFile keys;
  std::string profile = "default";
};

absl::Status ChooseCredentials(const Sources& sources, StoreSettings& settings) {
  constexpr absl::string_view kAdvice =
      "give it keys, or a profile with a credential_process such as "
      "`aws configure export-credentials --profile NAME --format process`";
  // The key, its secret and the token belong together, so all three come from one place.
  Credentials& chosen = settings.credentials;
  const auto take_from = [&](const SharedFile& file) {
    chosen = {sources.Find(file, "aws_access_key_id").value,
              sources.Find(file, "aws_secret_access_key").value,
              sources.Find(file, "aws_session_token").value};
    return !(chosen.access_key + chosen.secret_key).empty();
  };
  const auto check_from = [&](const SharedFile& file) {
    return CheckCredentials(chosen, file.path + ": aws_access_key_id and aws_secret_access_key");
  };

  chosen = {ReadVariable("AWS_ACCESS_KEY_ID"), ReadVariable("AWS_SECRET_ACCESS_KEY"),
            sources.Find({"AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN"}, {}).value};
  if (!(chosen.access_key + chosen.secret_key).empty())
    return CheckCredentials(chosen, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  if (const Setting role = sources.Find(
          {"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"},
          {"role_arn", "web_identity_token_file", "source_profile", "credential_source",
           "sso_session", "sso_start_url", "sso_account_id", "sso_role_name", "sso_region"})) {
    return Unsupported(role, kAdvice);
  }
  if (take_from(sources.keys)) return check_from(sources.keys);
  if (const Setting login = sources.Find({}, {"login_session"})) return Unsupported(login, kAdvice);
  settings.credential_process = sources.Find({}, {"credential_process"}).value;
  if (!settings.credential_process.empty()) return absl::OkStatus();
  if (take_from(sources.config)) return check_from(sources.config);
  if (const Setting service = sources.Find(
          {"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI",
           "AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_CREDENTIAL_FILE"},
          {"ec2_metadata_service_endpoint"})) {
    return Unsupported(service, kAdvice);
  }
  chosen = {};
  return absl::OkStatus();
}

absl::StatusOr<Setting> FindEndpoint(const Sources& sources) {
  if (Setting variable = sources.Find({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}, {}))
    return variable;
  if (const Setting name = sources.Find({}, {"services"})) {
    const std::string place = absl::StrCat("[services ", name.value, "] of ", sources.config.path);
    const auto section = sources.config.services.find(name.value);
    if (section == sources.config.services.end())
      return InvalidArgument(name.source, " names no section: there is no ", place);
    if (const auto url = section->second.find("s3.endpoint_url");
        url != section->second.end() && !url->second.empty())
      return Setting{url->second, "s3's endpoint_url in " + place};
    for (const auto& [key, value] : section->second) {
      if (absl::StartsWith(key, "s3.") || (!absl::StrContains(key, '.') && !value.empty())) {
        return InvalidArgument(place, " has ", key,
                               ", where it needs a line `s3 =` and an indented endpoint_url");
      }
    }
  }
  // Many stores' manuals nest it in the profile, where a plugin of AWS's command reads it.
  return sources.Find({}, {"s3.endpoint_url", "s3api.endpoint_url", "endpoint_url"});
}

// With no endpoint, requests go to Amazon. These are signs that the user meant another store.
absl::Status CheckAmazonIsMeant(const Sources& sources) {
  constexpr absl::string_view kAdvice = "set AWS_ENDPOINT_URL, or endpoint_url in the profile";
  if (const Setting other = sources.Find({"S3_ENDPOINT", "S3_ENDPOINT_URL", "AWS_ENDPOINT",
                                          "AWS_S3_ENDPOINT", "AWS_S3_ENDPOINT_URL"},
                                         {}))
    return Unsupported(other, kAdvice);
  for (const SharedFile* const file : {&sources.config, &sources.keys}) {
    if (file->is_named_and_missing) {
      return absl::FailedPreconditionError(
          absl::StrCat(file == &sources.config ? "AWS_CONFIG_FILE" : "AWS_SHARED_CREDENTIALS_FILE",
                       " is ", file->path, ", and there is no such file"));
    }
    if (!file->profiles.contains(sources.profile)) continue;
    for (const auto& [key, value] : file->profiles.at(sources.profile)) {
      if (value.empty() && (key == "services" || absl::EndsWith(key, "endpoint_url")))
        return InvalidArgument(sources.Find(*file, key).source, " is empty");
      const bool is_address = value.find_first_of(".:") != std::string::npos;
      if (is_address && absl::StrContains(key, "endpoint") && !absl::StartsWith(key, "ec2_"))
        return Unsupported(sources.Find(*file, key), kAdvice);
    }
  }
  for (const auto& [name, section] : sources.config.services) {
    const auto names_it = [&name = name](const auto& profile) {
      return profile.second.contains("services") && profile.second.at("services") == name;
    };
    if (section.contains("s3.endpoint_url") &&
        std::ranges::none_of(sources.config.profiles, names_it)) {
      return InvalidArgument("no profile of ", sources.config.path, " has `services = ", name,
                             "`, so that section's endpoint would go unused");
    }
  }
  return absl::OkStatus();
}

absl::Status RefuseOtherHosts(const Sources& sources, bool has_endpoint) {
  const auto is_on = [](const Setting& setting) {
    return setting && !absl::EqualsIgnoreCase(setting.value, "false");
  };
  for (const Setting& setting :
       {sources.Find({"AWS_USE_FIPS_ENDPOINT"}, {"use_fips_endpoint"}),
        sources.Find({"AWS_USE_DUALSTACK_ENDPOINT"},
                     {"s3.use_dualstack_endpoint", "use_dualstack_endpoint"}),
        sources.Find({}, {"s3.use_accelerate_endpoint"})}) {
    if (is_on(setting))
      return Unsupported(setting, "turn it off, and give that endpoint as AWS_ENDPOINT_URL");
  }
  const Setting ignore =
      sources.Find({"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"}, {"ignore_configured_endpoint_urls"});
  if (has_endpoint && is_on(ignore))
    return Unsupported(ignore, "turn it off, or remove the endpoint");
  return has_endpoint ? absl::OkStatus() : CheckAmazonIsMeant(sources);
}

absl::Status SetEndpoint(const Setting& endpoint, StoreSettings& settings) {
  settings.endpoint = endpoint.value;
  if (!endpoint || absl::StartsWith(endpoint.value, "http://") ||
      absl::StartsWith(endpoint.value, "https://"))
    return absl::OkStatus();
  return InvalidArgument(endpoint.source, ": the endpoint '", endpoint.value,
                         "' must start with https:// or http://");
}

absl::Status ChooseS3Host(const Sources& sources, StoreSettings& settings) {
  ASSIGN_OR_RETURN(const Setting endpoint, FindEndpoint(sources));
  RETURN_IF_ERROR(SetEndpoint(endpoint, settings));
  RETURN_IF_ERROR(RefuseOtherHosts(sources, static_cast<bool>(endpoint)));

  const Setting region = sources.Find({"AWS_REGION", "AWS_DEFAULT_REGION"}, {"region"});
  settings.region = region ? region.value : "us-east-1";
  const auto is_plain = [](char byte) { return absl::ascii_isalnum(byte) || byte == '-'; };
  if (!std::ranges::all_of(region.value, is_plain) || absl::StrContains(region.value, "fips"))
    return InvalidArgument(region.source, " is '", region.value, "', not a name such as eu-west-1");

  const Setting style = sources.Find({}, {"s3.addressing_style"});
  settings.addressing_style = style.value;
  if (style && style.value != "auto" && style.value != "path" && style.value != "virtual")
    return InvalidArgument(style.source, " is '", style.value, "', not auto, path or virtual");
  const Setting signature = sources.Find({}, {"s3.signature_version"});
  if (signature && signature.value != "s3v4" && signature.value != "v4")
    return Unsupported(signature, "it signs with s3v4");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<StoreSettings> StoreSettings::Load(absl::string_view scheme) {
  ASSIGN_OR_RETURN(const Sources sources, Sources::Read());
  StoreSettings settings{.ca_bundle = sources.Find({"AWS_CA_BUNDLE"}, {"ca_bundle"}).value};
  // OpenSSL's own variable, which libcurl does not read.
  if (settings.ca_bundle.empty()) settings.ca_bundle = ReadVariable("SSL_CERT_FILE");
  RETURN_IF_ERROR(ChooseCredentials(sources, settings));
  if (scheme == "gs") {
    settings.region = "auto";
    RETURN_IF_ERROR(SetEndpoint(sources.Find({"STORAGE_EMULATOR_HOST"}, {}), settings));
    if (settings.endpoint.empty()) settings.endpoint = "https://storage.googleapis.com";
  } else {
    RETURN_IF_ERROR(ChooseS3Host(sources, settings));
  }
  return settings;
}

std::string StoreSettings::UrlOf(const ObjectName& name) const {
  const std::string key = absl::StrReplaceAll(EscapeForSigning(name.key), {{"%2F", "/"}});
  std::string root = endpoint;
  if (root.empty()) {
    root = absl::StrCat("https://s3.", region, ".amazonaws.com",
                        absl::StartsWith(region, "cn-") ? ".cn" : "");
  }
  // Certificates do not cover a bucket with a dot in a host's name.
  const bool is_virtual =
      !absl::StrContains(name.bucket, '.') &&
      (endpoint.empty() ? addressing_style != "path" : addressing_style == "virtual");
  if (!is_virtual) return JoinPath(JoinPath(root, name.bucket), key);
  root.insert(root.find("://") + 3, name.bucket + ".");
  return absl::StrCat(root, absl::EndsWith(root, "/") ? "" : "/", key);
}

absl::Status CheckCredentials(const Credentials& credentials, absl::string_view source) {
  if (credentials.access_key.empty() || credentials.secret_key.empty())
    return InvalidArgument(source, " must be set together");
  if (!std::ranges::all_of(credentials.access_key + credentials.session_token, absl::ascii_isgraph))
    return InvalidArgument(source, ": the key's id and the session token must each be one word");
  return absl::OkStatus();
}

std::string EscapeForSigning(const std::string& text) {
  std::string escaped;
  for (const unsigned char byte : text) {
    if (absl::ascii_isalnum(byte) || absl::StrContains("-._~", static_cast<char>(byte))) {
      escaped += static_cast<char>(byte);
    } else {
      absl::StrAppendFormat(&escaped, "%%%02X", byte);
    }
  }
  return escaped;
}

}  // namespace graphtap
