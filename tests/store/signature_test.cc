#include "store/signature.h"

#include <absl/strings/escaping.h>

#include "tests/support/matchers.h"

namespace graphtap {
namespace {

// The keys, the requests and the signatures are the examples in Amazon S3's API reference.
std::string SignExample(absl::string_view url, StoreHeaders headers) {
  const CryptoFunctions& crypto = Must(LoadStoreLibraries())->crypto;
  StoreSettings settings;
  settings.region = "us-east-1";
  settings.credentials = {"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"};
  headers["x-amz-content-sha256"] = absl::BytesToHexString(Digest(crypto, crypto.sha256(), ""));
  const absl::Time day = absl::FromCivil(absl::CivilDay(2013, 5, 24), absl::UTCTimeZone());
  Sign(crypto, settings, day, "GET", url, headers);
  return headers["authorization"];
}

TEST(SignatureTest, AgreesWithAmazonsExamples) {
  EXPECT_EQ(
      SignExample("https://examplebucket.s3.amazonaws.com/test.txt", {{"range", "bytes=0-9"}}),
      "AWS4-HMAC-SHA256 Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request, "
      "SignedHeaders=host;range;x-amz-content-sha256;x-amz-date, "
      "Signature=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
  EXPECT_THAT(
      SignExample("https://examplebucket.s3.amazonaws.com/?max-keys=2&prefix=J", {}),
      testing::EndsWith("34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"));
}

}  // namespace
}  // namespace graphtap
