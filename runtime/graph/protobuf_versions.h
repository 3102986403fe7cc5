// Everything that graphtap uses and that differs between protobuf 21 and its later releases.
#pragma once

#include <absl/status/status.h>
#include <google/protobuf/arena.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/stubs/common.h>

#include "base/status.h"

#if GOOGLE_PROTOBUF_VERSION >= 4022000
#include <absl/log/globals.h>

#include "graphtap/base/mutex.h"
#else
#include <google/protobuf/stubs/logging.h>
#endif

namespace graphtap {

// Returns a new message, whose fields will be allocated on the arena too.
template <typename Message>
Message& NewOnArena(google::protobuf::Arena& arena) {
#if GOOGLE_PROTOBUF_VERSION >= 5026000
  return *google::protobuf::Arena::Create<Message>(&arena);
#else
  return *google::protobuf::Arena::CreateMessage<Message>(&arena);
#endif
}

// Keeps the first error that protobuf's text parser reports.
class FirstTextError final : public google::protobuf::io::ErrorCollector {
 public:
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int line, int column, absl::string_view message) override {
#else
  void AddError(int line, int column, const std::string& message) override {
#endif
    status.Update(InvalidArgument("line ", line + 1, ", column ", column + 1, ": ", message));
  }

  absl::Status status;
};

// While one of these exists, protobuf does not complain on stderr about the input that it refuses.
#if GOOGLE_PROTOBUF_VERSION >= 4022000
class ProtobufSilencer {
 public:
  ProtobufSilencer() {
    const MutexLock lock(mutex);
    if (count++ > 0) return;
    usual_level = absl::MinLogLevel();
    absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  }

  ~ProtobufSilencer() {
    const MutexLock lock(mutex);
    if (--count == 0) absl::SetMinLogLevel(usual_level);
  }

 private:
  static inline Mutex mutex;
  static inline int count ABSL_GUARDED_BY(mutex) = 0;
  static inline absl::LogSeverityAtLeast usual_level ABSL_GUARDED_BY(mutex);
};
#else
using ProtobufSilencer = google::protobuf::LogSilencer;
#endif

}  // namespace graphtap
