#include "store/signature.h"

#include <array>

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

namespace graphtap {
namespace {

constexpr absl::string_view kAlgorithm = "AWS4-HMAC-SHA256";

std::string Hmac(const CryptoFunctions& crypto, absl::string_view key, absl::string_view text) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  crypto.hmac(crypto.sha256(), key.data(), static_cast<int>(key.size()),
              reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data(),
              &size);
  return {digest.begin(), digest.begin() + size};
}

std::pair<absl::string_view, absl::string_view> SplitAtFirst(absl::string_view text, char mark) {
  return absl::StrSplit(text, absl::MaxSplits(mark, 1));
}

}  // namespace

std::string Digest(const CryptoFunctions& crypto, const EVP_MD* algorithm,
                   absl::string_view bytes) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  crypto.digest(bytes.data(), bytes.size(), digest.data(), &size, algorithm, nullptr);
  return {digest.begin(), digest.begin() + size};
}

void Sign(const CryptoFunctions& crypto, const StoreSettings& settings, absl::Time now,
          absl::string_view method, absl::string_view url, StoreHeaders& headers) {
  const auto [place, query] = SplitAtFirst(url.substr(url.find("://") + 3), '?');
  const auto [host, path] = SplitAtFirst(place, '/');
  const std::string time = absl::FormatTime("%Y%m%dT%H%M%SZ", now, absl::UTCTimeZone());
  headers["host"] = std::string(host);
  headers["x-amz-date"] = time;

  std::string request = absl::StrCat(method, "\n/", path, "\n", query, "\n");
  std::string names;
  for (const auto& [name, value] : headers) {
    absl::StrAppend(&request, name, ":", value, "\n");
    absl::StrAppend(&names, names.empty() ? "" : ";", name);
  }
  absl::StrAppend(&request, "\n", names, "\n", headers.at("x-amz-content-sha256"));

  const std::array<std::string, 4> scope = {time.substr(0, time.find('T')), settings.region, "s3",
                                            "aws4_request"};
  std::string key = "AWS4" + settings.credentials.secret_key;
  for (const std::string& part : scope) key = Hmac(crypto, key, part);
  const std::string text =
      absl::StrCat(kAlgorithm, "\n", time, "\n", absl::StrJoin(scope, "/"), "\n",
                   absl::BytesToHexString(Digest(crypto, crypto.sha256(), request)));
  headers["authorization"] = absl::StrCat(
      kAlgorithm, " Credential=", settings.credentials.access_key, "/", absl::StrJoin(scope, "/"),
      ", SignedHeaders=", names, ", Signature=", absl::BytesToHexString(Hmac(crypto, key, text)));
}

}  // namespace graphtap
