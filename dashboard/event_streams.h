#pragma once

#include <list>

#include "dashboard/live_log.h"
#include "dashboard/parameters.h"
#include "http/server.h"

namespace graphtap {

// Pushes a log's news to browsers as server-sent events, from a thread of its own. Nothing is
// queued for a browser: one that is slow is passed over, and later gets what it can still have.
// Thread-safe.
class EventStreams {
 public:
  // `log` must outlive this.
  explicit EventStreams(LiveLog* log);
  ~EventStreams();

  // Answers the request, unless it returns an error. The stream ends once `is_allowed` is false.
  absl::Status Open(Parameters& parameters, const std::string& last_event_id,
                    std::shared_ptr<Responder> responder, std::function<bool()> is_allowed);

 private:
  struct Client;

  void Work(const std::stop_token& stop);
  bool Serve(Client& client);

  LiveLog& log_;
  std::mutex mutex_;
  std::list<Client> clients_;
  std::jthread thread_;
};

}  // namespace graphtap
