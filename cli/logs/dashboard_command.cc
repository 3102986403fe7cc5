#include "base/status.h"
#include "cli/commands.h"
#include "cli/logs/log_files.h"
#include "dashboard/standalone.h"
#include "graphtap/reader/queries.h"
#include "http/listener.h"
#include "program/streams.h"

namespace graphtap {
namespace {

class ShowDashboard final : public Command {
 public:
  Help Describe() const override {
    return {"dashboard", "Serve a live page, a JSON API and Prometheus metrics for a log.",
            "graphtap dashboard logs\n"
            "graphtap dashboard s3://bucket/logs --listen :6007 --token-file token"};
  }

  void Declare(Flags& flags) override {
    flags.Argument("PATH", options_.path, kPathHelp);
    flags.Parsed("--listen", "ADDRESS:PORT", address_, ParseListenAddress,
                 "Where to answer (" + address_.text + ")");
    flags.Option("--token-file", "FILE", token_file_,
                 "The token that callers must bring; needed off loopback");
    flags.Option("--tls-certificate-file", "FILE", certificate_file_,
                 "Speak HTTPS with this certificate, which SIGHUP reads again");
    flags.Option("--tls-key-file", "FILE", key_file_, "The certificate's private key");
    flags.Option("--tls-client-ca-file", "FILE", client_ca_file_,
                 "Let in only clients with a certificate that one of these signed");
    for (const char* const name :
         {"--tls-certificate-file", "--tls-key-file", "--tls-client-ca-file"})
      flags.RefuseEmpty(name);
    flags.Need("--tls-certificate-file", "--tls-key-file");
    flags.Need("--tls-key-file", "--tls-certificate-file");
    flags.Need("--tls-client-ca-file", "--tls-certificate-file");
    flags.Option("--allow-host", "NAME", access_.hosts, "A name by which it may be reached");
    flags.Option("--allow-origin", "URL", access_.origins, "A site whose pages may use the API");
    flags.Count("--max-metric-scalars", max_scalars_, 0, 100'000,
                absl::StrCat("The most scalars in /metrics (", max_scalars_, ")"));
  }

  absl::Status Run() override {
    if (!token_file_.empty()) {
      ASSIGN_OR_RETURN(access_.token, ReadToken(token_file_));
    } else if (!address_.is_loopback) {
      return WrongUsage("Other machines can reach " + address_.text +
                        ", so it needs a --token-file.");
    }
    DashboardTls tls{.renew = [this] { return RenewTls(); }};
    if (!certificate_file_.empty()) {
      ASSIGN_OR_RETURN(tls.context, ReadTls());
    }
    ASSIGN_OR_RETURN(Descriptor socket, Listen(address_));
    // Listing a store is slow, so that is left to the dashboard, whose page shows any error.
    const absl::Status found =
        IsStoreUrl(options_.path) ? absl::OkStatus() : ListLog(options_.path).status();
    if (!absl::IsNotFound(found)) RETURN_IF_ERROR(found);
    if (!found.ok()) Warn(absl::StrCat("waiting: ", found.message()));

    RETURN_IF_ERROR(
        WriteOutput((tls.context ? "https://" : "http://") + AddressOf(socket).text + "/\n"));
    options_.max_metric_scalars = max_scalars_;
    std::atomic<bool> is_cancelled = false;
    const std::unique_ptr<FileSystem> files =
        MakeStoreFileSystem({absl::Seconds(2), &is_cancelled});
    options_.files = files.get();
    options_.use_inotify = !IsStoreUrl(options_.path);
    options_.summaries = FindSummaryPlaces();
    options_.cancel_reads = &is_cancelled;
    ServeDashboard(options_, access_, std::move(socket), tls);
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<std::shared_ptr<const TlsContext>> ReadTls() const {
    ASSIGN_OR_RETURN(TlsSettings settings,
                     TlsSettings::Read(certificate_file_, key_file_, client_ca_file_));
    return TlsContext::Create(std::move(settings));
  }

  std::shared_ptr<const TlsContext> RenewTls() const {
    const absl::StatusOr<std::shared_ptr<const TlsContext>> context = ReadTls();
    Warn(context.ok() ? "read " + certificate_file_ + " again"
                      : absl::StrCat("keeping the old certificate: ", context.status().message()));
    return context.value_or(nullptr);
  }

  DashboardOptions options_;
  AccessRules access_;
  ListenAddress address_ = *ParseListenAddress("127.0.0.1:6007");
  std::string token_file_;
  std::string certificate_file_;
  std::string key_file_;
  std::string client_ca_file_;
  int64_t max_scalars_ = kDefaultMaxMetricScalars;
};

}  // namespace

std::unique_ptr<Command> DashboardCommand() { return std::make_unique<ShowDashboard>(); }

}  // namespace graphtap
