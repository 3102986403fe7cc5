#include "http/tls_context.h"

#include <vector>

#include <absl/strings/match.h>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "http/openssl.h"

namespace graphtap {
namespace {

using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;

absl::StatusOr<Pem> ReadPem(const std::string& path) {
  ASSIGN_OR_RETURN(std::string text, ReadTextFile(path, 4 * kMiB));
  return Pem{path, std::move(text)};
}

absl::Status PemError(const OpenSsl& ssl, const Pem& pem, absl::string_view problem) {
  const char* const reason = ssl.ERR_reason_error_string(ssl.ERR_peek_last_error());
  return InvalidArgument(pem.source, ": ", problem,
                         reason != nullptr ? absl::StrCat(" (", reason, ")") : "");
}

auto OpenPem(const OpenSsl& ssl, const Pem& pem) {
  ssl.ERR_clear_error();
  return std::unique_ptr<BIO, decltype(&BIO_free)>(
      ssl.BIO_new_mem_buf(pem.text.data(), static_cast<int>(pem.text.size())), ssl.BIO_free);
}

// Without this, OpenSSL would ask for a password at the terminal.
int GiveNoPassword(char* /*buffer*/, int /*size*/, int /*is_writing*/, void* /*data*/) {
  return -1;
}

absl::StatusOr<std::vector<Certificate>> ReadCertificates(const OpenSsl& ssl, const Pem& pem) {
  const auto input = OpenPem(ssl, pem);
  std::vector<Certificate> all;
  while (X509* const next = ssl.PEM_read_bio_X509(input.get(), nullptr, GiveNoPassword, nullptr))
    all.emplace_back(next, ssl.X509_free);
  if (ERR_GET_REASON(ssl.ERR_peek_last_error()) != PEM_R_NO_START_LINE)
    return PemError(ssl, pem, absl::StrCat("certificate ", all.size() + 1, " is damaged"));
  if (all.empty()) return InvalidArgument(pem.source, ": it holds no certificate in PEM format");
  return all;
}

absl::Status UseCertificate(const OpenSsl& ssl, const Pem& pem, SSL_CTX* context) {
  ASSIGN_OR_RETURN(const std::vector<Certificate> chain, ReadCertificates(ssl, pem));
  if (ssl.SSL_CTX_use_certificate(context, chain[0].get()) != 1)
    return PemError(ssl, pem, "the certificate cannot be used");
  for (size_t i = 1; i < chain.size(); ++i) {
    if (ssl.SSL_CTX_ctrl(context, SSL_CTRL_CHAIN_CERT, /*keeps_reference=*/1, chain[i].get()) != 1)
      return PemError(ssl, pem, absl::StrCat("certificate ", i + 1, " cannot be used"));
  }
  return absl::OkStatus();
}

absl::Status UseKey(const OpenSsl& ssl, const TlsSettings& settings, SSL_CTX* context) {
  const Pem& pem = settings.key;
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      ssl.PEM_read_bio_PrivateKey(OpenPem(ssl, pem).get(), nullptr, GiveNoPassword, nullptr),
      ssl.EVP_PKEY_free);
  if (key == nullptr) {
    return InvalidArgument(pem.source, absl::StrContains(pem.text, "ENCRYPTED")
                                           ? ": the key has a password; `openssl pkey` removes it"
                                           : ": it holds no private key in PEM format");
  }
  if (ssl.SSL_CTX_use_PrivateKey(context, key.get()) == 1 &&
      ssl.SSL_CTX_check_private_key(context) == 1)
    return absl::OkStatus();
  return InvalidArgument(pem.source, ": the key is not that of the first certificate in ",
                         settings.certificate.source);
}

absl::Status RequireClientCertificates(const OpenSsl& ssl, const Pem& pem, SSL_CTX* context) {
  ASSIGN_OR_RETURN(const std::vector<Certificate> authorities, ReadCertificates(ssl, pem));
  for (const Certificate& authority : authorities) {
    if (ssl.X509_STORE_add_cert(ssl.SSL_CTX_get_cert_store(context), authority.get()) != 1 ||
        ssl.SSL_CTX_add_client_CA(context, authority.get()) != 1)
      return PemError(ssl, pem, "a certificate cannot be used");
  }
  ssl.SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  // Without some name for its sessions, OpenSSL fails each client that tries to resume one.
  constexpr unsigned char kName = 'g';
  ssl.SSL_CTX_set_session_id_context(context, &kName, 1);
  return absl::OkStatus();
}

int SelectProtocol(SSL* session, const unsigned char** chosen, unsigned char* chosen_size,
                   const unsigned char* offered, unsigned offered_size, void* /*data*/) {
  const OpenSsl& ssl = *LoadOpenSsl();
  const auto& ours = *static_cast<const std::string*>(ssl.SSL_get_ex_data(session, 0));
  const int result = ssl.SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size,
                                               reinterpret_cast<const unsigned char*>(ours.data()),
                                               ours.size(), offered, offered_size);
  return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

}  // namespace

absl::StatusOr<TlsSettings> TlsSettings::Read(const std::string& certificate_path,
                                              const std::string& key_path,
                                              const std::string& client_ca_path) {
  TlsSettings settings;
  ASSIGN_OR_RETURN(settings.certificate, ReadPem(certificate_path));
  ASSIGN_OR_RETURN(settings.key, ReadPem(key_path));
  if (client_ca_path.empty()) return settings;
  ASSIGN_OR_RETURN(settings.client_ca, ReadPem(client_ca_path));
  return settings;
}

absl::StatusOr<std::shared_ptr<const TlsContext>> TlsContext::Create(TlsSettings settings) {
  RETURN_IF_ERROR(LoadOpenSsl().status());
  const OpenSsl& ssl = *LoadOpenSsl();
  SSL_CTX* const context = ssl.SSL_CTX_new(ssl.TLS_server_method());
  if (context == nullptr) return PemError(ssl, {"TLS"}, "OpenSSL cannot start");
  std::shared_ptr<const TlsContext> owner(new TlsContext(std::move(settings), context));

  ssl.SSL_CTX_ctrl(context, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, nullptr);
  ssl.SSL_CTX_ctrl(context, SSL_CTRL_MODE, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS,
                   nullptr);
  // Many clients close without TLS's own goodbye. HTTP and gRPC notice a cut message themselves.
  ssl.SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
  ssl.SSL_CTX_set_alpn_select_cb(context, SelectProtocol, nullptr);
  RETURN_IF_ERROR(UseCertificate(ssl, owner->settings_.certificate, context));
  RETURN_IF_ERROR(UseKey(ssl, owner->settings_, context));
  if (!owner->settings_.client_ca.source.empty())
    RETURN_IF_ERROR(RequireClientCertificates(ssl, owner->settings_.client_ca, context));
  return owner;
}

TlsContext::~TlsContext() { LoadOpenSsl()->SSL_CTX_free(context_); }

}  // namespace graphtap
