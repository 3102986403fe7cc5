#include <poll.h>
#include <pybind11/stl.h>

#include <map>

#include <absl/strings/str_replace.h>

#include "base/cores.h"
#include "base/status.h"
#include "base/text.h"
#include "graphtap/reader/cursor_file.h"
#include "graphtap/reader/requests.h"
#include "graphtap/reader/table.h"
#include "graphtap/store/object_store.h"
#include "present/describe.h"
#include "python/native/bindings.h"
#include "python/native/errors.h"

namespace graphtap::python {
namespace {

constexpr int kMaxReadingThreads = 8;

// How long the GIL is left alone before Ctrl-C is looked for.
constexpr absl::Duration kSignalPeriod = absl::Milliseconds(100);

// Each filter's values as the command would be given them, under the name of its argument.
using FilterTexts = std::map<std::string, std::vector<std::string>>;

// A file as its run, its name and its path.
using FileOfRun = std::tuple<std::string, std::string, std::string>;

absl::StatusOr<Filter> ParseFilter(FilterTexts texts) {
  Filter filter{.only_failures = texts.erase("failures") > 0};
  for (const std::span<const FilterKey> keys : {ValueFilterKeys(), RequestFilterKeys()}) {
    for (const FilterKey& key : keys) {
      const auto given = texts.extract(absl::StrReplaceAll(key.name, {{"-", "_"}}));
      if (given.empty()) continue;
      for (const std::string& text : given.mapped())
        RETURN_IF_ERROR(Within(given.key(), key.add(text, filter)));
    }
  }
  if (!texts.empty()) return InvalidArgument("'", texts.begin()->first, "' is not a filter");
  if (!filter.grep.empty()) filter.describe = DescribeWithOrigin;
  return filter;
}

// Arrow's protocol for Python passes a struct in a capsule, which releases it if nobody took it.
template <typename Struct>
py::capsule MakeCapsule(const char* name, const auto& fill) {
  auto exported = std::make_unique<Struct>();
  fill(*exported);
  return py::capsule(exported.release(), name, [](PyObject* capsule) {
    const std::unique_ptr<Struct> held(
        static_cast<Struct*>(PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))));
    if (held->release != nullptr) held->release(held.get());
  });
}

// A consumer calls this on a thread of its choice, from C, so an exception becomes a status.
absl::Status WarnOrInterrupt(NoticeWarner& warner, std::span<const Notice> notices) {
  const py::gil_scoped_acquire locked;
  try {
    warner.WarnOf(notices);
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    return absl::OkStatus();
  } catch (const py::error_already_set& error) {
    // The interpreter then raises it again, as soon as the consumer has given up.
    if (error.matches(PyExc_KeyboardInterrupt)) PyErr_SetInterrupt();
    return absl::CancelledError(error.what());
  }
}

// A path and a filter.
class Log {
 public:
  Log(std::string path, FilterTexts filters, bool follow)
      : path_(std::move(path)),
        files_(MakeStoreFileSystem({follow ? absl::Seconds(2) : absl::InfiniteDuration()})),
        options_{.filter = CallUnlocked([&] { return ParseFilter(std::move(filters)); }),
                 .follow = follow,
                 .use_inotify = !IsStoreUrl(path_),
                 .files = files_.get(),
                 .summaries = FindSummaryPlaces()} {}

  LogTable Read(absl::StatusOr<LogTable> (*make)(LogListing, TableOptions),
                std::vector<std::string> columns, bool latest) const {
    TableOptions options = MakeTableOptions(std::move(columns), latest);
    LogListing listing = CallUnlocked([&] { return ListLog(path_, options_); });
    if (options_.filter.NamesRequests()) SelectRequests(listing, options.read);
    return CallUnlocked([&] { return make(std::move(listing), std::move(options)); });
  }

  // Returns the files that may have a match, each with its size.
  py::list ListFiles() const {
    std::vector<std::pair<FileOfRun, uint64_t>> wanted;
    const std::vector<Notice> notices = CallUnlocked([&]() -> absl::StatusOr<std::vector<Notice>> {
      ASSIGN_OR_RETURN(LogListing listing, ListLog(path_, options_));
      ASSIGN_OR_RETURN(const ReadOptions options, WithIdsResolved({}));
      for (const LogRun& run : listing.runs) {
        for (const LogFile& file : run.files) {
          if (MayHaveMatches(run, file, options))
            wanted.push_back({{run.name, file.name, file.path}, file.bytes});
        }
      }
      return std::move(listing.notices);
    });
    if (!notices.empty()) ThrowIfError(absl::UnavailableError(notices[0].ToString()));
    py::list files;
    for (const auto& [file, size] : wanted) {
      const auto& [run, name, path] = file;
      files.append(
          py::make_tuple(py::make_tuple(py::bytes(run), py::bytes(name), py::bytes(path)), size));
    }
    return files;
  }

  LogTable ReadFiles(const std::vector<FileOfRun>& files, std::vector<std::string> columns) const {
    LogListing listing;
    for (const auto& [run, name, path] : files) {
      if (listing.runs.empty() || listing.runs.back().name != run) listing.runs.push_back({run});
      listing.runs.back().files.push_back({.name = name, .path = path});
    }
    TableOptions options = MakeTableOptions(std::move(columns), /*latest=*/false);
    options.only_listed_files = true;
    options.threads = 1;
    options.read = CallUnlocked([&] { return WithIdsResolved({}); });
    return CallUnlocked([&] { return LogTable::OfValues(std::move(listing), std::move(options)); });
  }

  // Returns the options, with each id that is no whole id of the runs taken for a prefix.
  absl::StatusOr<ReadOptions> WithIdsResolved(std::span<const LogRun> runs) const {
    ReadOptions options = options_;
    RETURN_IF_ERROR(ResolveRequestIds(runs, options).status());
    return options;
  }

  const std::string& path() const { return path_; }
  const ReadOptions& options() const { return options_; }

 private:
  TableOptions MakeTableOptions(std::vector<std::string> columns, bool latest) const {
    // A table may outlive this, so its copy of the function also keeps the file system alive.
    const auto on_progress = [files = files_, warner = std::make_shared<NoticeWarner>(path_)](
                                 std::span<const Notice> notices) {
      return WarnOrInterrupt(*warner, notices);
    };
    return {.read = options_,
            .columns = std::move(columns),
            .latest = latest,
            .threads = static_cast<size_t>(std::min(CountCores(), kMaxReadingThreads)),
            .on_progress = on_progress};
  }

  void SelectRequests(LogListing& listing, ReadOptions& options) const {
    // The search sees damage in parts of the log that the table will then skip.
    const ResolvedIds ids = CallUnlocked([&] {
      return FindRequests(listing.runs, IdMatch::kWholeOrPrefix, options, [&](const Batch& batch) {
        std::ranges::copy(batch.notices, std::back_inserter(listing.notices));
      });
    });
    for (const std::string& id : ids.prefixes)
      Warn("no request has the id '" + id + "', so it stands for the ids that start with it");
    for (const std::string& id : ids.missing) Warn("found no record of request '" + id + "'");
  }

  std::string path_;
  std::shared_ptr<FileSystem> files_;
  ReadOptions options_;
};

// Reads a log from a position on, a table at a time. Not thread-safe.
class Tail {
 public:
  Tail(Log log, const std::vector<std::string>& columns, std::string cursor,
       const std::optional<std::string>& cursor_path)
      : log_(std::move(log)), warner_(log_.path()), rows_(CallUnlocked([&] {
          return TableBuilder::Create(log_.options().filter.kinds, columns);
        })) {
    reader_ = CallUnlocked([&]() -> absl::StatusOr<std::unique_ptr<LogReader>> {
      // A follower waits for a log that is not there yet.
      const absl::StatusOr<LogListing> listing = ListLog(log_.path(), log_.options());
      if (!log_.options().follow || !absl::IsNotFound(listing.status()))
        RETURN_IF_ERROR(listing.status());
      ASSIGN_OR_RETURN(ReadOptions options,
                       log_.WithIdsResolved(listing.value_or(LogListing()).runs));
      options.cursor = std::move(cursor);
      if (cursor_path) {
        ASSIGN_OR_RETURN(options.cursor, cursor_file_.emplace(*cursor_path).Load());
      }
      return LogReader::Open(log_.path(), std::move(options));
    });
  }

  // Returns about `max_bytes` of rows, or fewer if the log has no more for now, or nothing.
  std::optional<LogTable> Read(size_t max_bytes) {
    bool has_more = true;
    while (has_more && (rows_.rows() == 0 || rows_.bytes() < max_bytes)) {
      has_more = CallUnlocked([&] { return ReadForAWhile(max_bytes); });
      warner_.WarnOf(batch_.notices);
      if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    }
    if (rows_.rows() == 0) return std::nullopt;
    return CallUnlocked([&] { return rows_.Finish(); });
  }

  // Returns early if the log may have more.
  void Wait(double seconds) const {
    pollfd source{reader_->descriptor(), POLLIN};
    const absl::Duration timeout = std::min(absl::Seconds(seconds), kSignalPeriod);
    poll(&source, 1, static_cast<int>(absl::ToInt64Milliseconds(timeout)) + 1);
  }

  void SaveCursor() {
    if (!cursor_file_) return;
    CallUnlocked([&]() -> absl::StatusOr<bool> {
      RETURN_IF_ERROR(cursor_file_->Save(*reader_));
      return true;
    });
  }

  py::bytes Cursor() const { return reader_->Cursor(); }
  const std::string& unreadable() const { return unreadable_; }

 private:
  // Stops at a batch with notices. Returns whether there may be more.
  absl::StatusOr<bool> ReadForAWhile(size_t max_bytes) {
    const absl::Duration end = SystemClock().Elapsed() + kSignalPeriod;
    while (reader_->Next(batch_)) {
      RETURN_IF_ERROR(rows_.Add(batch_));
      for (const Notice& notice : batch_.notices) {
        if (notice.type == Notice::Type::kUnreadable)
          unreadable_ = EscapeControls(notice.ToString());
      }
      if (!batch_.notices.empty() || rows_.bytes() >= max_bytes || SystemClock().Elapsed() > end)
        return true;
    }
    return false;
  }

  const Log log_;
  NoticeWarner warner_;
  TableBuilder rows_;
  std::unique_ptr<LogReader> reader_;
  std::optional<CursorFile> cursor_file_;
  Batch batch_;
  std::string unreadable_;
};

}  // namespace

void BindReading(py::module_& module) {
  using Names = std::vector<std::string>;
  py::class_<LogTable>(module, "Table")
      .def("export_schema",
           [](const LogTable& table) {
             return MakeCapsule<ArrowSchema>("arrow_schema",
                                             [&](ArrowSchema& out) { table.ExportSchema(out); });
           })
      .def("export_stream", [](const LogTable& table) {
        return MakeCapsule<ArrowArrayStream>(
            "arrow_array_stream", [&](ArrowArrayStream& out) { table.ExportStream(out); });
      });
  py::class_<Log>(module, "Log")
      .def(py::init<std::string, FilterTexts, bool>())
      .def("values",
           [](const Log& log, Names columns, bool latest) {
             return log.Read(LogTable::OfValues, std::move(columns), latest);
           })
      .def("steps",
           [](const Log& log, bool latest) { return log.Read(LogTable::OfSteps, {}, latest); })
      .def("runs", [](const Log& log) { return log.Read(LogTable::OfRuns, {}, false); })
      .def("list_files", &Log::ListFiles)
      .def("read_files", &Log::ReadFiles)
      .def("time_range", [](const Log& log) {
        return std::pair(log.options().filter.min_wall_time, log.options().filter.max_wall_time);
      });
  py::class_<Tail>(module, "Tail")
      .def(py::init<Log, const Names&, std::string, const std::optional<std::string>&>())
      .def("read", &Tail::Read)
      .def("wait", &Tail::Wait, py::call_guard<py::gil_scoped_release>())
      .def("save_cursor", &Tail::SaveCursor)
      .def("cursor", &Tail::Cursor)
      .def("unreadable", &Tail::unreadable);
}

}  // namespace graphtap::python
