// The export of any LogTable, and the two that have a row for each value.
#include "graphtap/reader/table.h"

#include <unistd.h>

#include <cerrno>

#include "base/shortage.h"
#include "base/status.h"
#include "base/text.h"
#include "reader/tables/table_source.h"
#include "reader/tables/value_columns.h"

namespace graphtap {
namespace {

// What an ArrowArrayStream owns. Its callbacks are called from C, so none may throw.
class ExportedStream {
 public:
  static void Export(std::shared_ptr<const TableSource> source, ArrowArrayStream& out) {
    out = {[](ArrowArrayStream* stream, ArrowSchema* schema) {
             return Of(stream).Try([&] { return Of(stream).GetSchema(*schema); });
           },
           [](ArrowArrayStream* stream, ArrowArray* array) {
             return Of(stream).Try([&] { return Of(stream).GetNext(*array); });
           },
           [](ArrowArrayStream* stream) { return Of(stream).error_.c_str(); },
           [](ArrowArrayStream* stream) {
             if (!Of(stream).IsFromParentProcess()) delete &Of(stream);
             stream->release = nullptr;
           },
           new ExportedStream(std::move(source))};
  }

 private:
  explicit ExportedStream(std::shared_ptr<const TableSource> source) : source_(std::move(source)) {}

  static ExportedStream& Of(ArrowArrayStream* stream) {
    return *static_cast<ExportedStream*>(stream->private_data);
  }

  // The reader's threads do not survive a fork, so a child can neither wait for them nor end them.
  bool IsFromParentProcess() const { return reader_ != nullptr && process_ != getpid(); }

  int Try(absl::FunctionRef<absl::Status()> work) {
    if (error_.empty()) {
      const absl::Status status = CatchShortage(work);
      if (status.ok()) return 0;
      error_ = EscapeControls(status.message());
    }
    return EIO;
  }

  absl::Status GetSchema(ArrowSchema& out) const {
    source_->type.Export(out);
    return absl::OkStatus();
  }

  absl::Status GetNext(ArrowArray& out) {
    if (IsFromParentProcess())
      return absl::FailedPreconditionError("the stream was begun before the process forked");
    if (reader_ == nullptr) {
      reader_ = PartReader::Create(source_);
      process_ = getpid();
    }
    ASSIGN_OR_RETURN(const std::shared_ptr<const ColumnData> rows, reader_->Next());
    out = {};
    if (rows != nullptr) ColumnData::Export(rows, out);
    return absl::OkStatus();
  }

  const std::shared_ptr<const TableSource> source_;
  std::unique_ptr<PartReader> reader_;
  pid_t process_ = 0;
  std::string error_;
};

absl::Status ReadValueRows(const LogRun& run, const TableOptions& options, PartSink& sink) {
  ASSIGN_OR_RETURN(ValueColumns columns,
                   ValueColumns::Create(options.read.filter.kinds, options.columns));
  const auto emit = [&](std::shared_ptr<const ColumnData> rows) {
    return sink.Emit(std::move(rows));
  };
  RETURN_IF_ERROR(
      ReadRunForTable(run, options, sink, [&](const Batch& batch, std::span<const Value> values) {
        return columns.Add(batch, values, emit);
      }));
  return columns.Flush(emit);
}

}  // namespace

absl::StatusOr<LogTable> LogTable::OfValues(LogListing listing, TableOptions options) {
  ASSIGN_OR_RETURN(const ValueColumns columns,
                   ValueColumns::Create(options.read.filter.kinds, options.columns));
  auto source = std::make_shared<TableSource>(
      TableSource{columns.type(), options, std::move(listing.notices), listing.runs.size()});
  source->read_part = [runs = std::move(listing.runs), options = std::move(options)](
                          size_t part, PartSink& sink) {
    return ReadValueRows(runs[part], options, sink);
  };
  return LogTable(std::move(source));
}

void LogTable::ExportSchema(ArrowSchema& out) const { source_->type.Export(out); }

void LogTable::ExportStream(ArrowArrayStream& out) const { ExportedStream::Export(source_, out); }

struct TableBuilder::State {
  absl::Status Keep(std::shared_ptr<const ColumnData> rows) {
    groups.push_back(std::move(rows));
    return absl::OkStatus();
  }

  ValueColumns columns;
  std::vector<std::shared_ptr<const ColumnData>> groups;
};

absl::StatusOr<TableBuilder> TableBuilder::Create(std::span<const Kind> kinds,
                                                  std::span<const std::string> columns) {
  ASSIGN_OR_RETURN(ValueColumns made, ValueColumns::Create(kinds, columns));
  return TableBuilder(std::make_unique<State>(State{std::move(made)}));
}

TableBuilder::TableBuilder(std::unique_ptr<State> state) : state_(std::move(state)) {}
TableBuilder::TableBuilder(TableBuilder&&) noexcept = default;
TableBuilder::~TableBuilder() = default;

absl::Status TableBuilder::Add(const Batch& batch) {
  return state_->columns.Add(batch, batch.values, std::bind_front(&State::Keep, state_.get()));
}

size_t TableBuilder::rows() const {
  size_t sum = state_->columns.pending().rows();
  for (const auto& group : state_->groups) sum += group->rows;
  return sum;
}

size_t TableBuilder::bytes() const {
  size_t sum = state_->columns.pending().bytes();
  for (const auto& group : state_->groups) sum += group->bytes;
  return sum;
}

absl::StatusOr<LogTable> TableBuilder::Finish() {
  RETURN_IF_ERROR(state_->columns.Flush(std::bind_front(&State::Keep, state_.get())));
  return LogTable(SourceOfRows(state_->columns.type(), std::exchange(state_->groups, {})));
}

}  // namespace graphtap
