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

// Identifies steps whose records are queued but not yet acknowledged. See StepWriter::End().
class Receipt {
 public:
  // Adds the steps of `other` to this receipt.
  void Merge(const Receipt& other);

  // Whether the steps left nothing to wait for and no error to report.
  bool is_empty() const { return status_.ok() && !faults_before_; }

 private:
  friend class RunWriter;
  friend class StepWriter;

  absl::Status status_;
  std::optional<uint64_t> faults_before_;  // Empty if the steps wrote no record.
};

// Appends events to a run: a directory of rotating segments that TensorBoard opens. Thread-safe.
class RunWriter {
 public:
  // Takes the run's lock and starts a new segment. If another writer has the run, this changes
  // nothing and returns UNAVAILABLE with the name of that writer.
  static absl::StatusOr<std::unique_ptr<RunWriter>> Open(const std::string& directory,
                                                         const WriterOptions& options = {});

  // Returns the error that Open() would if another writer has the run. Does not take the lock.
  static absl::Status CheckUnlocked(const std::string& directory,
                                    FileSystem& files = LocalFileSystem());

  // Closes the run, and ignores errors. Call Close() first to see them.
  ~RunWriter();

  // These calls acknowledge their records: they return once the records are as durable as the
  // options say. After an error, the records may or may not reach the file.
  absl::Status Append(absl::string_view serialized_event);  // Takes any bytes, not just an Event.
  absl::Status Write(int64_t step, const Summary& summary);
  absl::Status Scalar(absl::string_view tag, Number value, int64_t step);
  absl::Status WriteGraph(absl::string_view serialized_graph_def);
  absl::Status Acknowledge(const Receipt& receipt);

  // Queues a message that belongs to no step, without waiting. Readers show it under `tag`.
  absl::Status Note(absl::string_view tag, absl::string_view text,
                    absl::string_view request_id = "");

  // Queues a record of a start, a stop or a change of what runs, without waiting. Readers show it
  // under `tag`, as a value of the kind `change`.
  absl::Status Change(absl::string_view tag, absl::string_view text);

  // These queue a window's profile and a shadow's comparison, without waiting. `text` is what
  // readers show of it.
  absl::Status Profile(absl::string_view text, absl::string_view serialized);
  absl::Status Comparison(absl::string_view text, absl::string_view serialized);

  // Returns once everything so far survives the process, whatever the durability. It also fails
  // if records were dropped since the last call.
  absl::Status Flush();

  // Writes what is queued, finishes the segment and releases the lock. Every StepWriter must have
  // finished. An error says what could not be written at the end; stats() counts all drops.
  absl::Status Close();

  // Returns the number that the next StepWriter::Begin() will take. It starts one past the highest
  // step that the run had when it was opened.
  int64_t next_step() const;

  WriterStats stats() const;

 private:
  friend class StepWriter;
  RunWriter(std::unique_ptr<WriteQueue> queue, int64_t first_step, const WriterOptions& options);

  absl::Status AppendValues(absl::string_view serialized_event, uint64_t values);
  absl::Status PushBetweenSteps(int kind, absl::string_view tag, absl::string_view text,
                                absl::string_view report);

  const std::unique_ptr<WriteQueue> queue_;
  const std::unique_ptr<StepOrder> order_;
  const std::unique_ptr<PrintLimiter> limiter_;
  const Clock& clock_;
  std::atomic<uint64_t> drops_at_last_flush_ = 0;
};

enum class FailureKind : uint8_t { kAssert, kNumerics, kError };

// Optional context for a failure.
struct FailureDetail {
  absl::string_view source;  // Where the node was defined.
  absl::string_view trace;   // The calls that led to the node, one on each line.
  absl::string_view serialized_numerics;
};

// Records the prints, failures and summaries of a graph's steps, one step after another. Not
// thread-safe: give each thread its own.
class StepWriter {
 public:
  // `run` must outlive this.
  explicit StepWriter(RunWriter* run);
  ~StepWriter();

  // Takes the run's next step number, and returns it. The step's prints and failures carry the ids
  // of the requests that it serves and their serialized RequestContexts, which must all last until
  // it ends.
  int64_t Begin(std::span<const absl::string_view> request_ids = {},
                std::span<const absl::string_view> contexts = {});

  // Makes the step's further records belong to these requests instead.
  void SetRequests(std::span<const absl::string_view> request_ids,
                   std::span<const absl::string_view> contexts);

  // These queue their records at once, so that the records survive a step that never ends. The text
  // may hold any bytes.
  void Print(absl::string_view node, absl::string_view stream, absl::string_view text,
             absl::string_view end = "\n");
  void Fail(FailureKind kind, absl::string_view node, absl::string_view text,
            std::span<const std::string> serialized_tensors = {}, const FailureDetail& detail = {});
  void Request(absl::string_view id, absl::string_view error, absl::string_view serialized_request,
               const FailureDetail& detail = {}, absl::string_view context = "");
  void BlackBox(absl::string_view text, absl::string_view serialized_black_box);

  // Queues values at once, under a step number that the graph chose itself, as tf.summary does.
  void SummaryAt(int64_t graph_step, const Summary& summary);

  // Values that are added here are written when the step ends, under the step's own number.
  Summary& summary() { return summary_; }

  // Ends the step, and waits until all its records are as durable as the options say.
  absl::Status Finish();

  // Ends the step without waiting. Pass the receipt to RunWriter::Acknowledge(), on any thread.
  // With receipts merged, one wait serves many steps.
  Receipt End();

 private:
  RunWriter& run_;
  const std::unique_ptr<TextMirror> mirror_;
  Summary summary_;
  std::string scratch_;
  std::span<const absl::string_view> request_ids_;
  std::span<const absl::string_view> contexts_;
  absl::Status status_;
  uint64_t faults_at_begin_ = 0;
  int64_t step_ = 0;
  bool is_open_ = false;
  bool has_unmirrored_ = false;  // The step has queued a record that adds nothing to `mirror_`.
};

}  // namespace graphtap
