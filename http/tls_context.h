#pragma once

#include <memory>
#include <string>

#include <absl/status/statusor.h>

struct ssl_ctx_st;  // NOLINT(readability-identifier-naming)

namespace graphtap {

// Text in PEM format, and what to call it in an error.
struct Pem {
  bool operator==(const Pem&) const = default;

  std::string source;
  std::string text;
};

struct TlsSettings {
  bool operator==(const TlsSettings&) const = default;

  // Reads the three from files. The last path may be empty.
  static absl::StatusOr<TlsSettings> Read(const std::string& certificate_path,
                                          const std::string& key_path,
                                          const std::string& client_ca_path);

  Pem certificate;  // The server's own comes first, and then those that vouch for it.
  Pem key;
  Pem client_ca;  // If it has a source, each client needs a certificate that one of these signed.
};

// A server's checked certificate and key, for TLS 1.2 and later. Thread-safe.
class TlsContext {
 public:
  // No error message quotes the key.
  static absl::StatusOr<std::shared_ptr<const TlsContext>> Create(TlsSettings settings);
  ~TlsContext();

  const TlsSettings& settings() const { return settings_; }

  // A session's data at index 0 must point to a string with the one protocol that it speaks, in the
  // format of ALPN.
  ssl_ctx_st* get() const { return context_; }

 private:
  TlsContext(TlsSettings settings, ssl_ctx_st* context)
      : settings_(std::move(settings)), context_(context) {}

  const TlsSettings settings_;
  ssl_ctx_st* const context_;
};

}  // namespace graphtap
