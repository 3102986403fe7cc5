// libcurl and libcrypto, loaded when a bucket is first used. With the thirty libraries that they
// bring, linking them would slow the start of every program, and add 5 MiB to its memory.
#pragma once

#include <absl/status/statusor.h>
#include <curl/curl.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

namespace graphtap {

struct CurlFunctions {
  decltype(&curl_easy_cleanup) easy_cleanup;
  decltype(&curl_easy_getinfo) easy_getinfo;
  decltype(&curl_easy_header) easy_header;
  decltype(&curl_easy_init) easy_init;
  decltype(&curl_easy_perform) easy_perform;
  decltype(&curl_easy_reset) easy_reset;
  decltype(&curl_easy_setopt) easy_setopt;
  decltype(&curl_easy_strerror) easy_strerror;
  decltype(&curl_slist_append) slist_append;
  decltype(&curl_slist_free_all) slist_free_all;
};

struct CryptoFunctions {
  decltype(&EVP_Digest) digest;
  decltype(&HMAC) hmac;
  decltype(&EVP_md5) md5;
  decltype(&EVP_sha256) sha256;
};

struct StoreLibraries {
  CurlFunctions curl;
  CryptoFunctions crypto;
};

// Loads both libraries, which then stay for the life of the process. After a failure, which may
// have come from a shortage of descriptors or memory, the next call tries again. Thread-safe.
absl::StatusOr<const StoreLibraries*> LoadStoreLibraries();

}  // namespace graphtap
