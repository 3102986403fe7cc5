#include "http/openssl.h"

#include "base/shared_library.h"
#include "base/status.h"

namespace graphtap {
namespace {

// A search of libssl also covers libcrypto, which it links.
absl::StatusOr<OpenSsl> FindOpenSslFunctions() {
  SharedLibrary library("libssl.so." OPENSSL_MSTR(OPENSSL_SHLIB_VERSION), "TLS");
  OpenSsl functions{};
#define GRAPHTAP_FIND_FUNCTION(name) library.Find(#name, functions.name);
  GRAPHTAP_OPENSSL_FUNCTIONS(GRAPHTAP_FIND_FUNCTION)
#undef GRAPHTAP_FIND_FUNCTION
  RETURN_IF_ERROR(library.status());
  return functions;
}

}  // namespace

const absl::StatusOr<OpenSsl>& LoadOpenSsl() {
  static const auto& functions = *new absl::StatusOr<OpenSsl>(FindOpenSslFunctions());
  return functions;
}

}  // namespace graphtap
