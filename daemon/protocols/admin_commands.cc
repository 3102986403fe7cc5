#include "daemon/protocols/admin_commands.h"

#include "base/status.h"
#include "daemon/system/log.h"
#include "recorder/tap_settings.h"

namespace graphtap {
namespace {

using proto::AdminRequest;

absl::StatusOr<Tap> TapOfOrder(const proto::TapOrder& order) {
  Tap tap{.tensor = order.tensor(),
          .as = static_cast<Tap::As>(order.form()),
          .every = order.every(),
          .max_bytes = order.max_bytes(),
          .fails = order.fails()};
  if (order.range_size() == 2) tap.range = {order.range(0), order.range(1)};
  RETURN_IF_ERROR(CheckTap(tap));
  return tap;
}

// Replies with what was done to a job, and logs the first line of that.
void ReportChange(const std::string& job, const absl::StatusOr<std::string>& change,
                  const AdminServer::Respond& respond) {
  proto::AdminReply reply;
  if (change.ok()) {
    reply.set_message(absl::StrCat("job ", job, ": ", *change));
    Log(Severity::kInfo, reply.message().substr(0, reply.message().find('\n')));
  }
  respond(change.status(), reply);
}

}  // namespace

void AdminCommands::Handle(const AdminRequest& request, const AdminServer::Respond& respond) {
  if (request.command() == AdminRequest::STATUS) {
    proto::AdminReply reply;
    *reply.mutable_status() = hooks_.describe();
    return respond(absl::OkStatus(), reply);
  }
  if (supervisor_.is_stopping())
    return respond(absl::UnavailableError("the daemon is stopping"), {});
  switch (request.command()) {
    case AdminRequest::RELOAD:
      return hooks_.reload(respond);
    case AdminRequest::PAUSE:
    case AdminRequest::RESUME:
      return ReportChange(request.job(), ChangeJob(request), respond);
    case AdminRequest::RESTART:
    case AdminRequest::TAP:
    case AdminRequest::UNTAP: {
      // These load a model or make plans, which the event loop cannot wait for.
      const auto change = std::make_shared<std::string>();
      const auto action = [this, request, change] {
        ASSIGN_OR_RETURN(*change, ChangeJob(request));
        return absl::OkStatus();
      };
      return control_.Run(
          action, [job = request.job(), change, respond](const absl::Status& status) {
            ReportChange(job, status.ok() ? absl::StatusOr<std::string>(*change) : status, respond);
          });
    }
    default:
      respond(absl::UnimplementedError("the daemon is too old for that command"), {});
  }
}

// Returns what to tell the user.
absl::StatusOr<std::string> AdminCommands::ChangeJob(const AdminRequest& request) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Job> job, supervisor_.Find(request.job()));
  switch (request.command()) {
    case AdminRequest::PAUSE:
      job->SetPaused(true);
      return "paused";
    case AdminRequest::RESUME:
      job->SetPaused(false);
      return "resumed";
    case AdminRequest::TAP: {
      ASSIGN_OR_RETURN(const Tap tap, TapOfOrder(request.tap()));
      return job->AddTap(tap, absl::Seconds(request.tap().seconds()));
    }
    case AdminRequest::UNTAP:
      return job->RemoveTaps(request.tap().tensor());
    default:
      RETURN_IF_ERROR(supervisor_.Restart(request.job()));
      return "restarted";
  }
}

}  // namespace graphtap
