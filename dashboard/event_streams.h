#pragma once

#include <functional>
#include <list>
#include <thread>

#include "dashboard/live_log.h"
#include "dashboard/parameters.h"
#include "graphtap/base/mutex.h"
#include "http/server.h"

namespace graphtap {

// Pushes a log's changes to browsers as server-sent events, from a thread of its own. Nothing is
// queued for a browser: one that is slow is skipped, and later gets what the log still remembers.
// Thread-safe.
class EventStreams {
 public:
  // `log` must outlive this.
  explicit EventStreams(LiveLog* log);
  ~EventStreams();

  // Answers the request, unless it returns an error. The stream ends once `is_allowed` is false.
  absl::Status Open(Parameters& parameters, const std::string& last_event_id,
                    std::shared_ptr<Responder> responder, std::function<bool()> is_allowed)
      ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct Client;

  // What one round of offering updates to all the clients came to.
  struct Round {
    bool has_clients = false;
    bool has_sent = false;
    bool has_skipped = false;  // A client was still busy with its last update.
  };

  void Work(const std::stop_token& stop) ABSL_LOCKS_EXCLUDED(mutex_);
  Round UpdateClients() ABSL_LOCKS_EXCLUDED(mutex_);
  bool SendUpdate(Client& client);

  LiveLog& log_;
  Mutex mutex_;  // Taken before the log's.
  std::list<Client> clients_ ABSL_GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace graphtap
