#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

#include "graphtap/writer/options.h"
#include "graphtap/writer/summary.h"

namespace graphtap {

class PrintLimiter;
class StepOrder;
class TextMirror;
class WriteQueue;

// Stands for steps whose records are queued, and not yet acknowledged.
class Receipt {
 public:
  // Makes this stand for the steps of `other` too.
  void Merge(const Receipt& other);

  // If so, there is nothing to wait for.
  bool is_empty() const { return status_.ok() && !faults_before_; }

 private:
  friend class RunWriter;
  friend class StepWriter;

  absl::Status status_;
  std::optional<uint64_t> faults_before_;  // Nothing if the steps said nothing.
};

// Appends events to a run: a directory of rotating segments that TensorBoard opens. Thread-safe.
class RunWriter {
 public:
  // Takes the run's lock and starts a new segment. UNAVAILABLE, naming the holder and with nothing
  // touched, if another writer has the run.
  static absl::StatusOr<std::unique_ptr<RunWriter>> Open(const std::string& directory,
                                                         const WriterOptions& options = {});

  // The error that Open would give for the lock, without taking it.
  static absl::Status CheckUnlocked(const std::string& directory,
                                    FileSystem& files = LocalFileSystem());

  // Closes. Call Close() to learn whether that worked.
  ~RunWriter();

  // These acknowledge: they return once the record is as durable as the options say. An error means
  // that it may not be.
  absl::Status Append(absl::string_view serialized_event);  // Or any other record.
  absl::Status Write(int64_t step, const Summary& summary);
  absl::Status Scalar(absl::string_view tag, Number value, int64_t step);
  absl::Status WriteGraph(absl::string_view serialized_graph_def);
  absl::Status Acknowledge(const Receipt& receipt);

  // Queues a remark on something outside any step. Readers show it under `tag`.
  absl::Status Note(absl::string_view tag, absl::string_view text,
                    absl::string_view request_id = "");

  // Returns once everything so far survives the process, whatever the durability. An error also
  // tells of records that were dropped since the last call.
  absl::Status Flush();

  // Writes what is queued, finishes the segment and releases the lock. Every StepWriter must have
  // finished. An error says what could not be written at the end; stats() counts all drops.
  absl::Status Close();

  // One past the highest step in the run when it was opened, or that a StepWriter has begun since.
  int64_t next_step() const;

  WriterStats stats() const;

 private:
  friend class StepWriter;
  RunWriter(std::unique_ptr<WriteQueue> queue, int64_t first_step, const WriterOptions& options);

  absl::Status AppendValues(absl::string_view serialized_event, uint64_t values);

  const std::unique_ptr<WriteQueue> queue_;
  const std::unique_ptr<StepOrder> order_;
  const std::unique_ptr<PrintLimiter> limiter_;
  const Clock& clock_;
  std::atomic<uint64_t> drops_at_last_flush_ = 0;
};

enum class FailureKind : uint8_t { kAssert, kNumerics, kError };

// What else is known of a failure.
struct FailureDetail {
  absl::string_view source;  // Where the node was defined.
  absl::string_view trace;   // How the code got there.
  absl::string_view serialized_numerics;
};

// Records what the steps of a graph say, one step after another. Use one on each thread.
class StepWriter {
 public:
  // `run` must outlive this.
  explicit StepWriter(RunWriter* run);
  ~StepWriter();

  // Takes the run's next step number, and returns it. The step's prints and failures carry the ids
  // of the requests that it serves, which must last until it ends.
  int64_t Begin(std::span<const absl::string_view> request_ids = {});

  // These go to the file at once, so they survive a step that never ends. Any bytes will do.
  void Print(absl::string_view node, absl::string_view stream, absl::string_view text,
             absl::string_view end = "\n");
  void Fail(FailureKind kind, absl::string_view node, absl::string_view text,
            std::span<const std::string> serialized_tensors = {}, const FailureDetail& detail = {});
  void Request(absl::string_view id, absl::string_view error, absl::string_view serialized_request,
               const FailureDetail& detail = {});
  void BlackBox(absl::string_view text, absl::string_view serialized_black_box);

  // For values that the graph numbered itself, as tf.summary does. They too go to the file at once.
  void SummaryAt(int64_t graph_step, const Summary& summary);

  // Written by Finish, under the step's own number.
  Summary& summary() { return summary_; }

  // Acknowledges all of the step's records, as RunWriter::Append does one.
  absl::Status Finish();

  // Finish() without the wait. One Acknowledge can then serve many steps, on any thread.
  Receipt End();

 private:
  RunWriter& run_;
  const std::unique_ptr<TextMirror> mirror_;
  Summary summary_;
  std::string scratch_;
  std::span<const absl::string_view> request_ids_;
  absl::Status status_;
  uint64_t faults_at_begin_ = 0;
  int64_t step_ = 0;
  bool is_open_ = false;
  bool has_unmirrored_ = false;  // Records that TensorBoard gets no text of.
};

}  // namespace graphtap
