#include "store/libraries.h"

#include <optional>

#include <openssl/opensslv.h>

#include "base/shared_library.h"
#include "base/status.h"
#include "graphtap/base/mutex.h"

namespace graphtap {
namespace {

// The Python package has copies of its own, under names that no other package's libraries have.
#ifndef GRAPHTAP_LIBRARY_PREFIX
#define GRAPHTAP_LIBRARY_PREFIX ""
#endif

constexpr const char* kCurlFile = GRAPHTAP_LIBRARY_PREFIX "libcurl.so.4";
constexpr const char* kCryptoFile =
    GRAPHTAP_LIBRARY_PREFIX "libcrypto.so." OPENSSL_MSTR(OPENSSL_SHLIB_VERSION);

absl::Status LoadCurl(CurlFunctions& curl) {
  SharedLibrary library(kCurlFile, "a bucket");
  library.Find("curl_easy_cleanup", curl.easy_cleanup);
  library.Find("curl_easy_getinfo", curl.easy_getinfo);
  library.Find("curl_easy_header", curl.easy_header);
  library.Find("curl_easy_init", curl.easy_init);
  library.Find("curl_easy_perform", curl.easy_perform);
  library.Find("curl_easy_reset", curl.easy_reset);
  library.Find("curl_easy_setopt", curl.easy_setopt);
  library.Find("curl_easy_strerror", curl.easy_strerror);
  library.Find("curl_slist_append", curl.slist_append);
  library.Find("curl_slist_free_all", curl.slist_free_all);
  return library.status();
}

absl::Status LoadCrypto(CryptoFunctions& crypto) {
  SharedLibrary library(kCryptoFile, "a bucket");
  library.Find("EVP_Digest", crypto.digest);
  library.Find("HMAC", crypto.hmac);
  library.Find("EVP_md5", crypto.md5);
  library.Find("EVP_sha256", crypto.sha256);
  return library.status();
}

constinit Mutex libraries_mutex;
constinit std::optional<StoreLibraries> loaded_libraries ABSL_GUARDED_BY(libraries_mutex);

}  // namespace

absl::StatusOr<const StoreLibraries*> LoadStoreLibraries() {
  const MutexLock lock(libraries_mutex);
  if (!loaded_libraries) {
    StoreLibraries libraries{};
    RETURN_IF_ERROR(LoadCurl(libraries.curl));
    RETURN_IF_ERROR(LoadCrypto(libraries.crypto));
    loaded_libraries = libraries;
  }
  return &*loaded_libraries;
}

}  // namespace graphtap
