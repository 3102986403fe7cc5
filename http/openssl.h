// OpenSSL, loaded when TLS is first used. Linking it would slow the start of every command.
#pragma once

#include <absl/status/statusor.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

// clang-format off
#define GRAPHTAP_OPENSSL_FUNCTIONS(X) \
  X(BIO_free) X(BIO_new_mem_buf) X(ERR_clear_error) X(ERR_peek_last_error) \
  X(ERR_reason_error_string) X(EVP_PKEY_free) X(PEM_read_bio_PrivateKey) X(PEM_read_bio_X509) \
  X(SSL_CTX_add_client_CA) X(SSL_CTX_check_private_key) X(SSL_CTX_ctrl) X(SSL_CTX_free) \
  X(SSL_CTX_get_cert_store) X(SSL_CTX_new) X(SSL_CTX_set_alpn_select_cb) X(SSL_CTX_set_options) \
  X(SSL_CTX_set_session_id_context) X(SSL_CTX_set_verify) X(SSL_CTX_use_PrivateKey) \
  X(SSL_CTX_use_certificate) X(SSL_accept) X(SSL_free) X(SSL_get_error) X(SSL_get_ex_data) \
  X(SSL_new) X(SSL_read_ex) X(SSL_select_next_proto) X(SSL_set_ex_data) X(SSL_set_fd) \
  X(SSL_shutdown) X(SSL_write_ex) X(TLS_server_method) X(X509_STORE_add_cert) X(X509_free)
// clang-format on

namespace graphtap {

struct OpenSsl {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define GRAPHTAP_DECLARE_FUNCTION(name) decltype(&::name) name;
  GRAPHTAP_OPENSSL_FUNCTIONS(GRAPHTAP_DECLARE_FUNCTION)
#undef GRAPHTAP_DECLARE_FUNCTION
};

// Thread-safe. Every call has the result of the first.
const absl::StatusOr<OpenSsl>& LoadOpenSsl();

}  // namespace graphtap
