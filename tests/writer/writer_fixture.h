#pragma once

#include "graphtap/proto/event.pb.h"
#include "graphtap/reader/record_file.h"
#include "graphtap/writer/run_writer.h"
#include "proto/wire.h"
#include "tests/support/logs.h"

namespace graphtap {

// Gives a test the run "logs/run", on a file system in memory.
class WriterFixture : public testing::Test {
 protected:
  static constexpr const char* kRun = "logs/run";

  std::unique_ptr<RunWriter> Open() { return Must(RunWriter::Open(kRun, options)); }
  Seen Read() { return ReadAll(kRun, In(files)); }
  std::vector<std::string> Segments() { return EventFiles(files, kRun); }

  // Returns every event of the run, even the headers and mirrors that graphtap's reader skips.
  std::vector<proto::Event> Events() {
    std::vector<proto::Event> events;
    for (const std::string& path : Segments()) {
      const auto file = Must(RecordFile::Open(path, files));
      for (RecordBatch batch; !batch.end;) {
        Must(file->Read(batch));
        for (const Record& record : batch.records)
          EXPECT_TRUE(ParseMessage(record.payload, events.emplace_back()));
      }
    }
    return events;
  }

  MemoryFileSystem files;
  WriterOptions options{.write_timeout = absl::Seconds(60), .files = &files, .clock = &files.clock};
};

}  // namespace graphtap
