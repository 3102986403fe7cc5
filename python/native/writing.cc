#include <pthread.h>
#include <pybind11/stl.h>

#include "base/status.h"
#include "base/units.h"
#include "graphtap/proto/event.pb.h"
#include "graphtap/writer/events.h"
#include "graphtap/writer/run_writer.h"
#include "python/native/bindings.h"
#include "python/native/errors.h"

namespace graphtap::python {
namespace {

// A training script would sooner wait for a slow disk than lose its records, unlike a server.
constexpr absl::Duration kScriptWriteTimeout = absl::Seconds(10);
constexpr size_t kScriptQueueBytes = 64 * kMiB;

// Rises in the child of each fork.
std::atomic<uint64_t> forks = 0;

Number ToNumber(py::handle value, bool is_float32) {
  if (PyLong_Check(value.ptr())) {
    int overflow = 0;
    const int64_t integer = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
    if (overflow == 0) return integer;
    if (overflow > 0 && value <= py::int_(UINT64_MAX)) return value.cast<uint64_t>();
  }
  const double number = PyFloat_AsDouble(value.ptr());
  if (PyErr_Occurred() != nullptr) throw py::error_already_set();
  return {number, 0, is_float32};
}

// Fails unless the array is contiguous and its elements are of type T.
template <typename T>
std::span<const T> ElementsOf(const py::buffer_info& array) {
  if (array.itemsize != sizeof(T) || PyBuffer_IsContiguous(array.view(), 'C') == 0)
    throw py::type_error("the array is not contiguous, or its dtype is wrong");
  return {static_cast<const T*>(array.ptr), static_cast<size_t>(array.size)};
}

// A run that is opened when it is needed: again after Close(), and again in the child of a fork.
// The GIL guards the fields, and is released for all else.
class Writer {
 public:
  Writer(std::string directory, int durability, uint64_t max_segment_bytes,
         double max_segment_seconds)
      : directory_(std::move(directory)),
        options_{.durability = static_cast<Durability>(durability),
                 .max_segment_bytes = max_segment_bytes,
                 .max_segment_age = absl::Seconds(max_segment_seconds),
                 .write_timeout = kScriptWriteTimeout,
                 .queue_bytes = kScriptQueueBytes,
                 .may_share_run = true} {
    Open();
  }
  Writer(const Writer&) = delete;
  ~Writer() { ForgetParentsRun(); }

  void Scalar(const std::string& tag, py::handle value, bool is_float32, int64_t step,
              std::optional<double> wall_time) {
    const Number number = ToNumber(value, is_float32);
    if (wall_time) return Write(step, wall_time, [&](Summary& out) { out.Scalar(tag, number); });
    Use([&](RunWriter& run) { return run.Scalar(tag, number, step); });
  }

  void Write(int64_t step, std::optional<double> wall_time,
             absl::FunctionRef<void(Summary&)> fill) {
    Use([&](RunWriter& run) {
      Summary summary;
      fill(summary);
      RETURN_IF_ERROR(summary.status());
      if (!wall_time) return run.Write(step, summary);
      std::string event;
      EncodeSummary({*wall_time, step}, summary.serialized(), event);
      return run.Append(event);
    });
  }

  void Append(const std::string& event) {
    Use([&](RunWriter& run) { return run.Append(event); });
  }

  // Tells TensorBoard to forget what the run had from this step on.
  void MarkRestart(int64_t step) {
    proto::Event event;
    event.set_wall_time(ToWallTime(SystemClock().Now()));
    event.set_step(step);
    event.mutable_session_log()->set_status(1);
    Append(event.SerializeAsString());
  }

  void Flush() {
    ForgetParentsRun();
    if (run_ != nullptr) Use([](RunWriter& run) { return run.Flush(); });
  }

  // Another thread may be in the middle of a call, and the run then closes when that has returned.
  void Close() {
    ForgetParentsRun();
    std::shared_ptr<RunWriter> run = std::move(run_);
    if (run == nullptr) return;
    Report([&] {
      const py::gil_scoped_release unlocked;
      const std::shared_ptr<RunWriter> closing = std::move(run);
      return closing.use_count() == 1 ? closing->Close() : closing->Flush();
    }());
  }

 private:
  // A child has the parent's queue but not its thread. It may neither use that writer nor end it.
  void ForgetParentsRun() {
    if (std::exchange(forks_at_open_, forks) != forks && run_ != nullptr)
      std::ignore = new std::shared_ptr<RunWriter>(std::move(run_));
  }

  std::shared_ptr<RunWriter> Open() {
    ForgetParentsRun();
    if (run_ != nullptr) return run_;
    // A child, such as a DataLoader's worker, usually ends with no handler to flush a buffer.
    WriterOptions options = options_;
    if (forks > 0) options.durability = std::max(options.durability, Durability::kWritten);
    std::shared_ptr<RunWriter> opened =
        CallUnlocked([&] { return RunWriter::Open(directory_, options); });
    if (run_ == nullptr) run_ = opened;  // Unless another thread was quicker.
    return opened;
  }

  void Use(absl::FunctionRef<absl::Status(RunWriter&)> work) {
    std::shared_ptr<RunWriter> run = Open();
    Report([&] {
      const py::gil_scoped_release unlocked;
      return work(*std::exchange(run, nullptr));
    }());
  }

  // A bad value is the caller's mistake. A bad disk must not end the training.
  void Report(const absl::Status& status) const {
    if (absl::IsInvalidArgument(status)) ThrowIfError(status);
    if (!status.ok()) Warn(absl::StrCat("writing to ", directory_, ": ", status.message()));
  }

  const std::string directory_;
  const WriterOptions options_;
  std::shared_ptr<RunWriter> run_;
  uint64_t forks_at_open_ = forks;
};

using WallTime = std::optional<double>;

template <typename T>
void WriteTensor(Writer& writer, const std::string& tag, const py::buffer& values, int64_t step,
                 WallTime wall_time) {
  const py::buffer_info array = values.request();
  const std::span<const T> elements = ElementsOf<T>(array);
  writer.Write(step, wall_time, [&](Summary& out) { out.Tensor(tag, elements, array.shape); });
}

void WriteHistogram(Writer& writer, const std::string& tag, const py::buffer& values, int64_t step,
                    WallTime wall_time) {
  const py::buffer_info array = values.request();
  const auto write = [&](auto elements) {
    writer.Write(step, wall_time, [&](Summary& out) { out.Histogram(tag, elements); });
  };
  array.itemsize == sizeof(float) ? write(ElementsOf<float>(array))
                                  : write(ElementsOf<double>(array));
}

// The array is height by width by channels.
void WriteImage(Writer& writer, const std::string& tag, const py::buffer& values, int64_t step,
                WallTime wall_time) {
  const py::buffer_info array = values.request();
  const auto size = [&](size_t axis) { return static_cast<int>(array.shape.at(axis)); };
  const Pixels pixels{size(1), size(0), size(2), ElementsOf<uint8_t>(array)};
  writer.Write(step, wall_time, [&](Summary& out) { out.Image(tag, pixels); });
}

void WriteAudio(Writer& writer, const std::string& tag, const py::buffer& values, int sample_rate,
                int64_t step, WallTime wall_time) {
  const py::buffer_info array = values.request();
  const Sound sound{sample_rate, 1, ElementsOf<float>(array)};
  writer.Write(step, wall_time, [&](Summary& out) { out.Audio(tag, sound); });
}

void WriteText(Writer& writer, const std::string& tag, const std::string& text, int64_t step,
               WallTime wall_time) {
  writer.Write(step, wall_time, [&](Summary& out) { out.Text(tag, text); });
}

void WriteHParams(Writer& writer, const std::map<std::string, HParamValue>& values, int64_t step) {
  writer.Write(step, std::nullopt, [&](Summary& out) { out.HParams(values); });
}

}  // namespace

void BindWriting(py::module_& module) {
  pthread_atfork(nullptr, nullptr, [] { ++forks; });
  py::class_<Writer>(module, "Writer")
      .def(py::init<std::string, int, uint64_t, double>())
      .def("scalar", &Writer::Scalar)
      .def("histogram", WriteHistogram)
      .def("image", WriteImage)
      .def("audio", WriteAudio)
      .def("text", WriteText)
      .def("hparams", WriteHParams)
      .def("float32_tensor", WriteTensor<float>)
      .def("float64_tensor", WriteTensor<double>)
      .def("int32_tensor", WriteTensor<int32_t>)
      .def("int64_tensor", WriteTensor<int64_t>)
      .def("append", &Writer::Append)
      .def("mark_restart", &Writer::MarkRestart)
      .def("flush", &Writer::Flush)
      .def("close", &Writer::Close);
}

}  // namespace graphtap::python
