#pragma once

#include <atomic>
#include <span>

#include <absl/strings/string_view.h>

#include "graphtap/runtime/tensor.h"

namespace graphtap {

struct PrintEvent {
  absl::string_view node;
  absl::string_view stream;  // "stdout", "stderr", "log(info)", "log(warning)", "log(error)" or
                             // "file://PATH". The runtime has already appended to such a file.
  absl::string_view text;    // The text may hold any bytes.
  absl::string_view end;     // This follows the text, and is usually a newline.

  // For a node with `first_n`, how many more times it may print. A listener that throws the print
  // away adds one, so that it does not count. It lasts as long as the session.
  std::atomic<int64_t>* prints_left = nullptr;
};

// A check in the graph that did not hold. The step then fails with the same text.
struct FailureEvent {
  enum class Kind : uint8_t { kAssert, kNumerics };

  Kind kind;
  absl::string_view node;
  absl::string_view text;
  std::span<const Tensor> data;
  absl::string_view site;  // This is as in ErrorEvent.
};

// Says where a step failed, for any reason. What went wrong is in the status that it returns.
struct ErrorEvent {
  absl::string_view node;
  absl::string_view site;     // "op AddV2 on cpu, with inputs float [2], float [3]"
  absl::string_view message;  // This is the op's own message, and may quote the inputs.
  bool has_string_input = false;
};

// Holds what a tf.summary op wrote.
struct SummaryEvent {
  absl::string_view node;
  int64_t step = 0;           // The graph supplied this step number.
  absl::string_view summary;  // A serialized TensorFlow Summary.
};

// Says where in Philox's stream a random op starts.
struct RandomDraw {
  uint64_t key = 0;
  uint64_t counter_low = 0;
  uint64_t counter_high = 0;
};

struct TapEvent;  // Both are in taps.h.
struct NumericsEvent;

// A listener is told what a step prints, checks and summarises, on the thread that runs it. The
// views in an event last only for the call.
class Listener {
 public:
  virtual ~Listener() = default;
  virtual void OnPrint(const PrintEvent& /*print*/) {}
  virtual void OnFailure(const FailureEvent& /*failure*/) {}
  virtual void OnSummary(const SummaryEvent& /*summary*/) {}
  virtual void OnError(const ErrorEvent& /*error*/) {}
  virtual void OnTap(const TapEvent& /*tap*/) {}
  virtual void OnNumerics(const NumericsEvent& /*numerics*/) {}

  // The op uses `draw` as the listener leaves it, so a replay can put a recorded one there.
  virtual void OnDraw(absl::string_view /*node*/, RandomDraw& /*draw*/) {}
};

// Sends prints to the standard streams that they name, with control characters escaped if the
// stream is a terminal. Thread-safe.
Listener& ConsoleListener();

}  // namespace graphtap
