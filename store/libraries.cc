#include "store/libraries.h"

#include <dlfcn.h>

#include <optional>

#include <openssl/opensslv.h>

#include "base/status.h"
#include "graphtap/base/mutex.h"

namespace graphtap {
namespace {

constexpr const char* kCurlFile = "libcurl.so.4";
constexpr const char* kCryptoFile = "libcrypto.so." OPENSSL_MSTR(OPENSSL_SHLIB_VERSION);

// Opens a shared library and looks up its functions. It keeps the first error.
class FunctionFinder {
 public:
  explicit FunctionFinder(const char* file)
      : file_(file), library_(dlopen(file, RTLD_LAZY | RTLD_LOCAL)) {
    if (library_ == nullptr) NoteError();
  }

  template <typename Function>
  void Find(const char* name, Function*& function) {
    if (!status_.ok()) return;
    function = reinterpret_cast<Function*>(dlsym(library_, name));
    if (function == nullptr) NoteError();
  }

  const absl::Status& status() const { return status_; }

 private:
  void NoteError() {
    status_ = absl::FailedPreconditionError(
        absl::StrCat("a bucket needs ", file_, ", which does not load: ", dlerror()));
  }

  const char* const file_;
  void* const library_;
  absl::Status status_;
};

absl::Status LoadCurl(CurlFunctions& curl) {
  FunctionFinder finder(kCurlFile);
  finder.Find("curl_easy_cleanup", curl.easy_cleanup);
  finder.Find("curl_easy_getinfo", curl.easy_getinfo);
  finder.Find("curl_easy_header", curl.easy_header);
  finder.Find("curl_easy_init", curl.easy_init);
  finder.Find("curl_easy_perform", curl.easy_perform);
  finder.Find("curl_easy_reset", curl.easy_reset);
  finder.Find("curl_easy_setopt", curl.easy_setopt);
  finder.Find("curl_easy_strerror", curl.easy_strerror);
  finder.Find("curl_slist_append", curl.slist_append);
  finder.Find("curl_slist_free_all", curl.slist_free_all);
  return finder.status();
}

absl::Status LoadCrypto(CryptoFunctions& crypto) {
  FunctionFinder finder(kCryptoFile);
  finder.Find("EVP_Digest", crypto.digest);
  finder.Find("HMAC", crypto.hmac);
  finder.Find("EVP_md5", crypto.md5);
  finder.Find("EVP_sha256", crypto.sha256);
  return finder.status();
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
