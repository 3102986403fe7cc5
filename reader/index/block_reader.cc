#include "reader/index/block_reader.h"

#include "base/status.h"
#include "reader/events/event_decoder.h"
#include "reader/runs/directory.h"

namespace graphtap {

BlockReader::BlockReader(const std::string& path, FileSystem& files)
    : files_(files), root_(RunLocation::Root(path, files).directory) {}

absl::Status BlockReader::Read(const Block& block,
                               absl::FunctionRef<void(std::vector<Value>&)> visit) {
  if (file_ == nullptr || batch_.file != *block.file) {
    batch_.file = *block.file;
    file_.reset();
    auto file = RecordFile::Open(JoinPath(root_, *block.file), files_);
    if (absl::IsNotFound(file.status())) return absl::OkStatus();
    ASSIGN_OR_RETURN(file_, std::move(file));
  }
  file_->Seek(block.begin);
  std::vector<Record>& records = batch_.records.records;
  do {
    batch_.Clear();
    RETURN_IF_ERROR(file_->Read(batch_.records));
    records.erase(std::ranges::lower_bound(records, block.end, {}, &Record::offset), records.end());
    DecodeRecords(summaries_, batch_);
    visit(batch_.values);
  } while (!batch_.records.end && file_->offset() < block.end);
  return absl::OkStatus();
}

}  // namespace graphtap
