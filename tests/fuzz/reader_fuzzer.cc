// Reads any bytes as a file, and as one record's payload, which gets them past the checksums. It
// also reads them as a summary.

#include <cstdlib>

#include "graphtap/reader/contents.h"
#include "graphtap/reader/log_index.h"
#include "graphtap/reader/queries.h"
#include "proto/frame.h"
#include "reader/summaries/segment_summary.h"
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
  DecodePayload(value);
  DecodeContexts(value);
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

// Gives each record whose length is sound the checksum that fits it, so that a changed summary
// still reaches its parsers.
std::string WithSoundChecksums(absl::string_view bytes) {
  std::string sound;
  while (bytes.size() >= kFrameOverheadBytes) {
    const auto length = Load<uint64_t>(bytes.data());
    if (length > bytes.size() - kFrameOverheadBytes) break;
    sound += Frame(bytes.substr(kFrameHeaderBytes, length));
    bytes.remove_prefix(length + kFrameOverheadBytes);
  }
  return sound;
}

void ReadAsSummary(const std::string& bytes) {
  MemoryFileSystem files;
  files.Put("logs/summary", WithSoundChecksums(bytes));
  const auto summary = SegmentSummary::Parse(files.OpenForReading("logs/summary").value());
  if (summary == nullptr) return;
  summary->IsIntact();
  for (const Filter& filter :
       {Filter{.requests = {"order-637"}}, Filter{.request_prefixes = {"order-63", "o"}},
        Filter{.tags = {"r*"}, .min_step = 5, .versions = {1}, .only_failures = true}}) {
    Matcher matcher = Matcher::Create(filter).value();
    for (const ByteRange& range :
         summary->FindRanges(matcher, ".").value_or(std::vector<ByteRange>()))
      Require(range.begin < range.end && range.end <= summary->head().file().size());
  }
  Batch batch;
  batch.totals = summary->ReadTotals();
  LogIndex index;
  for (const char* file : {"first", "second"}) {
    batch.file = file;
    index.Add(batch);
  }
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
  graphtap::ReadAsSummary(bytes);
  return 0;
}
