#include <set>

#include <absl/container/flat_hash_map.h>

#include "base/status.h"
#include "daemon/data/row_file.h"
#include "graphtap/proto/example.pb.h"
#include "graphtap/reader/record_file.h"
#include "proto/frame.h"
#include "proto/wire.h"

namespace graphtap {
namespace {

// A feature with one value becomes a scalar, and one with no value becomes a missing cell.
template <typename T>
absl::StatusOr<Tensor> ListToCell(const auto& values) {
  if (values.empty()) return Tensor();
  ASSIGN_OR_RETURN(
      Tensor cell,
      Tensor::Allocate(kDTypeOf<T>, values.size() == 1 ? Shape() : Shape{values.size()}));
  std::copy(values.begin(), values.end(), cell.mutable_values<T>().begin());
  return cell;
}

absl::StatusOr<Tensor> ToCell(const proto::Example::Feature& feature) {
  if (feature.has_float_list()) return ListToCell<float>(feature.float_list().value());
  if (feature.has_int64_list()) return ListToCell<int64_t>(feature.int64_list().value());
  return ListToCell<std::string>(feature.bytes_list().value());
}

class ExampleFile final : public RowFile {
 public:
  ExampleFile(std::unique_ptr<RecordFile> file, std::string path, const RowFileOptions& options)
      : file_(std::move(file)),
        path_(std::move(path)),
        options_(options),
        position_(options.start) {
    for (size_t i = 0; i < options.fields.size(); ++i)
      readers_[options.fields[i].name].push_back(i);
    if (position_.offset > 0) file_->Seek(position_.offset);
  }

  absl::StatusOr<bool> Next(Row& row) override {
    row.line = position_.line + 1;
    while (next_ == batch_.records.size()) {
      if (const std::optional<Damage> damage = std::exchange(batch_.damage, std::nullopt)) {
        row.problem = absl::StrCat(
            damage->length, " bytes at offset ", damage->offset,
            damage->too_large ? " are too large a record" : " are damaged, or are not TFRecords");
        position_.offset = file_->offset();
        return true;
      }
      if (batch_.end) {
        const uint64_t cut = std::exchange(batch_.end->truncated_bytes, 0);
        if (cut == 0 || options_.may_grow) return false;
        row.problem = absl::StrCat("the last ", cut, " bytes are not a whole TFRecord");
        return true;
      }
      RETURN_IF_ERROR(
          file_->Read(batch_, options_.may_grow ? OnDoubt::kSkipDamage : OnDoubt::kDecide));
      next_ = 0;
      if (position_.line == 0) RETURN_IF_ERROR(CheckFields());
    }
    const Record& record = batch_.records[next_++];
    position_ = {record.offset + record.payload.size() + kFrameOverheadBytes, row.line};
    RETURN_IF_ERROR(Decode(record.payload, row));
    return true;
  }

  FilePosition position() const override { return position_; }

 private:
  absl::Status Decode(absl::string_view payload, Row& row) {
    if (!ParseMessage(payload, example_)) {
      row.problem = "the record is not a tf.Example";
      return absl::OkStatus();
    }
    for (const auto& entry : example_.features().feature()) {
      const auto found = readers_.find(entry.key());
      if (found == readers_.end()) continue;
      for (const size_t i : found->second) {
        ASSIGN_OR_RETURN(row.cells[i], ToCell(entry.value()));
      }
    }
    return absl::OkStatus();
  }

  // There is no header, so a name counts as unknown if none of the first records has it.
  absl::Status CheckFields() {
    std::set<std::string> names;
    for (const Record& record : batch_.records) {
      if (!ParseMessage(record.payload, example_)) continue;
      for (const auto& entry : example_.features().feature()) names.insert(entry.key());
    }
    for (const DataField& field : options_.fields) {
      if (!names.empty() && !names.contains(field.name) && !field.fallback)
        return UnknownFeature(field.name, path_, {names.begin(), names.end()});
    }
    return absl::OkStatus();
  }

  const std::unique_ptr<RecordFile> file_;
  const std::string path_;
  const RowFileOptions options_;
  absl::flat_hash_map<absl::string_view, std::vector<size_t>> readers_;  // The fields, by name.
  FilePosition position_;
  RecordBatch batch_;
  size_t next_ = 0;
  proto::Example example_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RowFile>> OpenExamples(const std::string& path,
                                                      const RowFileOptions& options) {
  ASSIGN_OR_RETURN(std::unique_ptr<RecordFile> file, RecordFile::Open(path));
  return std::make_unique<ExampleFile>(std::move(file), path, options);
}

}  // namespace graphtap
