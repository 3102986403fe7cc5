// Reads any bytes as a file, and as one record's payload, which gets them past the checksums.

#include <cstdlib>

#include "graphtap/reader/contents.h"
#include "graphtap/reader/queries.h"
#include "proto/frame.h"
#include "tests/support/memory_file_system.h"

namespace graphtap {
namespace {

void Require(bool condition) {
  if (!condition) std::abort();
}

void DecodeEverything(const Value& value) {
  DecodeHistogram(value);
  DecodeMedia(value);
  DecodeTexts(value);
  for (const TensorInfo& tensor : DecodeTensors(value)) ReencodeTensor(tensor);
  DecodeRequestOutcome(value);
  DecodeHParams(value);
  DecodeFeatures(value);
}

// Records, damage and the cut-off end must cover a plain file exactly.
void CheckCoverage(const std::string& bytes, bool trust_lengths) {
  FakeFile file(bytes);
  RecordReader reader(&file, {.trust_lengths = trust_lengths});
  uint64_t covered = 0;
  for (RecordBatch batch; !batch.end;) {
    Require(reader.Read(batch).ok());
    for (const Record& record : batch.records) {
      Require(record.offset == covered);
      covered += record.payload.size() + kFrameOverheadBytes;
    }
    if (batch.damage) covered += batch.damage->length;
    if (batch.end) covered += batch.end->truncated_bytes;
  }
  Require(covered == bytes.size());
}

void ReadAsLog(const std::string& bytes) {
  MemoryFileSystem files;
  files.Put("logs/file", bytes);
  const ReadOptions options{.files = &files};
  const std::unique_ptr<LogReader> reader = LogReader::Open("logs/file", options).value();
  for (Batch batch; reader->Next(batch);) std::ranges::for_each(batch.values, DecodeEverything);
  const LastValues last = ReadLast("logs/file", 2, options).value();
  for (const Batch& batch : last.batches) DecodeEverything(batch.values[0]);
}

}  // namespace
}  // namespace graphtap

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string bytes(data, data + size);
  const std::string framed = graphtap::Frame(bytes);
  // The third has a sound header, and then a cut at a place that the input picks.
  for (const std::string& file :
       {bytes, framed, framed.substr(0, size > 0 ? data[0] : 0) + framed}) {
    graphtap::CheckCoverage(file, size % 2 == 0);
    graphtap::ReadAsLog(file);
  }
  return 0;
}
