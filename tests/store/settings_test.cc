// Where a request would go and who would sign it. Nothing here sends one.

#include "store/settings.h"

#include <unistd.h>

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include "store/credential_process.h"
#include "tests/support/logs.h"
#include "tests/support/scoped_environment.h"

namespace graphtap {
namespace {

class StoreSettingsTest : public testing::Test {
 protected:
  StoreSettingsTest() {
    std::vector<std::string> own;
    for (char** entry = environ; *entry != nullptr; ++entry) {
      const absl::string_view text = *entry;
      if (absl::StartsWith(text, "AWS_") || absl::StartsWith(text, "S3_"))
        own.emplace_back(text.substr(0, text.find('=')));
    }
    for (const std::string& name : own) variables.Set(name, std::nullopt);
    variables.Set("HOME", home.path());
    Must(LocalFileSystem().CreateDirectories(home / ".aws"));
  }

  absl::StatusOr<StoreSettings> Load(absl::string_view config, absl::string_view credentials = "") {
    Must(WriteFile(LocalFileSystem(), home / ".aws/config", config));
    Must(WriteFile(LocalFileSystem(), home / ".aws/credentials", credentials));
    return StoreSettings::Load("s3");
  }

  std::string Url(absl::string_view config) { return Must(Load(config)).UrlOf({"s3", "b", "k"}); }

  TempDir home;
  ScopedEnvironment variables;
};

TEST_F(StoreSettingsTest, TheMostSpecificEndpointWins) {
  EXPECT_EQ(Url("[default]\nregion = eu-west-1"), "https://b.s3.eu-west-1.amazonaws.com/k");
  const std::string profile = "[default]\nendpoint_url = http://profile\n";
  EXPECT_EQ(Url(profile), "http://profile/b/k");
  const std::string other =
      profile + "services = own\n[services own]\nsts =\n  endpoint_url = http://sts\n";
  EXPECT_EQ(Url(other), "http://profile/b/k");
  const std::string service = other + "s3 =\n  endpoint_url = http://service\n";
  EXPECT_EQ(Url(service), "http://service/b/k");
  variables.Set("AWS_ENDPOINT_URL", "http://all");
  EXPECT_EQ(Url(service), "http://all/b/k");
  variables.Set("AWS_ENDPOINT_URL_S3", "http://s3");
  EXPECT_EQ(Url(service), "http://s3/b/k");
}

TEST_F(StoreSettingsTest, AFileMayBeTypedInManyWays) {
  variables.Set("AWS_DEFAULT_PROFILE", "my work");
  for (const char* const config :
       {"[profile my work]\nendpoint_url=http://own/",
        "[profile \"my work\"] # Mine\nendpoint_url: http://own",
        "\xef\xbb\xbf[ profile\tmy work ]\r\n  output =\r\n  Endpoint_URL = http://own ; MinIO\r\n",
        "[profile my work]\ns3 =\n\tmax_queue_size = 1\n\n\tendpoint_url = http://own\nregion = x",
        "[services s]\n s3 =\n  endpoint_url = http://own\n[profile my work]\nservices = s"}) {
    EXPECT_EQ(Url(config), "http://own/b/k") << config;
  }
  EXPECT_EQ(Url("[profile my work]\nendpoint_url = https://own\ns3 =\n addressing_style = virtual"),
            "https://b.own/k");
  EXPECT_EQ(Url("[profile my work]\nuse_fips_endpoint = false\nsts_regional_endpoints = regional\n"
                "s3 =\n addressing_style = path"),
            "https://s3.us-east-1.amazonaws.com/b/k");
}

TEST_F(StoreSettingsTest, AKeyThatWeWouldNotHonourIsAnErrorThatNamesIt) {
  for (const std::string key :
       {"role_arn", "source_profile", "credential_source", "web_identity_token_file", "sso_session",
        "sso_start_url", "sso_account_id", "login_session", "use_fips_endpoint",
        "use_dualstack_endpoint", "endpoint-url", "endpoint", "services", "region"}) {
    EXPECT_THAT(Load("[default]\n" + key + " = a.b"),
                FailsWith(key + " in profile 'default' of " + home.path()));
  }
  for (const std::string key : {"use_accelerate_endpoint", "use_dualstack_endpoint",
                                "addressing_style", "signature_version"}) {
    EXPECT_THAT(Load("[default]\ns3 =\n  " + key + " = true"), FailsWith("s3." + key));
  }
  EXPECT_THAT(Load("[default]\nservices = own\n[services own]\ns3 =\nendpoint_url = http://own"),
              FailsWith("needs a line `s3 =` and an indented endpoint_url"));
  EXPECT_THAT(Load("[default]\nendpoint_url = http://own\nignore_configured_endpoint_urls = true"),
              FailsWith("ignore_configured_endpoint_urls"));
  const std::string own = "[services own]\ns3 =\n  endpoint_url = http://own\n";
  EXPECT_THAT(Load(own + "[default]"), FailsWith("has `services = own`"));
  EXPECT_EQ(Url(own + "[profile other]\nservices = own"), "https://b.s3.us-east-1.amazonaws.com/k");
  EXPECT_THAT(Load("[default]\nendpoint_url ="), FailsWith("config is empty"));
  EXPECT_THAT(Load("[default]\nendpoint_url = own:9000"), FailsWith("must start with https://"));
  EXPECT_THAT(Load("[default]\n\nendpoint_url http://own"), FailsWith("config: line 3 is not"));
  EXPECT_THAT(Load("endpoint_url = http://own"), FailsWith("config: line 1 is not"));
}

TEST_F(StoreSettingsTest, AVariableThatWeWouldNotHonourIsAnErrorThatNamesIt) {
  for (const char* const name :
       {"AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE",
        "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
        "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_USE_FIPS_ENDPOINT", "AWS_USE_DUALSTACK_ENDPOINT",
        "S3_ENDPOINT", "AWS_ACCESS_KEY_ID"}) {
    ScopedEnvironment one;
    one.Set(name, "true");
    EXPECT_THAT(Load(""), FailsWith(name));
  }
}

TEST_F(StoreSettingsTest, CredentialsComeFromTheFirstPlaceThatAwsLooksIn) {
  const auto keys = [](absl::string_view id) {
    return absl::StrCat("[default]\naws_access_key_id = ", id, "\naws_secret_access_key = s\n");
  };
  EXPECT_EQ(Must(Load(keys("config"))).credentials.access_key, "config");
  const std::string process = keys("config") + "credential_process = get # it\n";
  EXPECT_EQ(Must(Load(process)).credential_process, "get # it");
  const StoreSettings from_file = Must(Load(process + "aws_session_token = t", keys("file")));
  EXPECT_THAT(from_file.credentials, FieldsAre("file", "s", ""));
  EXPECT_EQ(from_file.credential_process, "");
  EXPECT_THAT(Load(process + "role_arn = r", keys("file")), FailsWith("role_arn"));
  variables.Set("AWS_ACCESS_KEY_ID", "variable");
  variables.Set("AWS_SECRET_ACCESS_KEY", "s");
  EXPECT_EQ(Must(Load(process + "role_arn = r", keys("file"))).credentials.access_key, "variable");
}

TEST(EscapeForSigningTest, ItLeavesOnlyTheUnreservedCharactersAsTheyAre) {
  EXPECT_EQ(EscapeForSigning("azAZ09-._~"), "azAZ09-._~");
  EXPECT_EQ(EscapeForSigning("/ +*%=\n\xc3\xa9"), "%2F%20%2B%2A%25%3D%0A%C3%A9");
  EXPECT_EQ(EscapeForSigning(std::string(1, '\0')), "%00");
}

TEST(CredentialProcessTest, ItRunsAgainOnlyWhenItsKeysExpireOrAreRefused) {
  const TempDir directory;
  const std::string command = "cat '" + directory / "keys" + "'";
  const auto give = [&](absl::string_view id, absl::string_view more) {
    Must(WriteFile(LocalFileSystem(), directory / "keys",
                   absl::StrCat(R"({"Version": 1, "SecretAccessKey": "s", "AccessKeyId": ")", id,
                                "\"", more, "}")));
  };
  CredentialProcess process(nullptr);
  give("expired", R"(, "SessionToken": "t", "Expiration": "2001-01-01T00:00:00Z")");
  EXPECT_THAT(Must(process.Get(command)), FieldsAre("expired", "s", "t"));
  give("lasting", R"(, "Expiration": "2999-01-01T00:00:00+00:00")");
  EXPECT_EQ(Must(process.Get(command)).access_key, "lasting");
  give("next", "");
  EXPECT_EQ(Must(process.Get(command)).access_key, "lasting");
  process.Forget();
  EXPECT_THAT(Must(process.Get(command)), FieldsAre("next", "s", ""));
}

TEST(CredentialProcessTest, AFailureIsExplainedWithoutItsOutput) {
  const std::string keys = R"("AccessKeyId": "a", "SecretAccessKey": "hush")";
  const std::vector<std::pair<std::string, std::string>> failures = {
      {"echo hush; exit 3", "it exited with status 3"},
      {"echo hush", "its output is not a JSON object"},
      {"yes hush", "its output is over 1 MiB"},
      {"echo '{\"Version\": 2, " + keys + "}'", "its output must have \"Version\": 1"},
      {"echo '{\"Version\": 1}'", "AccessKeyId and SecretAccessKey must be set"},
      {R"(echo '{"Version": 1, "Expiration": "soon", )" + keys + "}'", "its Expiration is not"}};
  for (const auto& [command, message] : failures) {
    EXPECT_THAT(CredentialProcess(nullptr).Get(command),
                AllOf(FailsWith("credential_process: " + message), Not(FailsWith("hush"))));
  }
  const std::atomic<bool> cancelled = true;
  EXPECT_THAT(CredentialProcess(&cancelled).Get("exec sleep 1000"), FailsWith("CANCELLED"));
}

}  // namespace
}  // namespace graphtap
