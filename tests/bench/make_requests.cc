// Writes a log of distinct served requests with the writer library, as a daemon with default
// settings would, only faster. summaries.py runs it.

#include <filesystem>
#include <iostream>
#include <random>
#include <thread>

#include <absl/strings/str_cat.h>

#include "graphtap/proto/event.pb.h"
#include "graphtap/writer/run_writer.h"

namespace graphtap {
namespace {

void CheckOk(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

uint64_t BytesIn(const std::string& directory) {
  uint64_t bytes = 0;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    if (entry.path().filename().native().starts_with("events.")) bytes += entry.file_size();
  }
  return bytes;
}

void MakeUuid(std::mt19937_64& random, std::string& id) {
  id.assign(36, '-');
  uint64_t bits = 0;
  for (size_t i = 0, digits = 0; i < id.size(); ++i) {
    if (i == 8 || i == 13 || i == 18 || i == 23) continue;
    bits = digits++ % 16 == 0 ? random() : bits >> 4;
    id[i] = "0123456789abcdef"[bits & 15];
  }
}

// Every hundredth step also has a tapped scalar, so that the dashboard has something to chart.
void WriteRequests(const std::string& directory, uint64_t bytes, bool has_uuids, uint64_t seed) {
  const auto run = RunWriter::Open(directory, {.durability = Durability::kBuffered,
                                               .write_timeout = absl::Hours(1),
                                               .queue_bytes = size_t{64} << 20})
                       .value();
  std::mt19937_64 random(seed);
  const std::string prefix = absl::StrCat(absl::Hex(random(), absl::kZeroPad16), "-");
  proto::Request request;
  request.set_http_status(200);
  request.set_method("predict");
  request.set_signature("serving_default");
  request.set_version(1);
  StepWriter step(run.get());
  std::string id;
  std::string serialized;
  for (uint64_t count = 1; count % 65'536 != 0 || BytesIn(directory) < bytes; ++count) {
    if (has_uuids) {
      MakeUuid(random, id);
    } else {
      id = prefix;
      absl::StrAppend(&id, count);
    }
    const uint64_t bits = random();
    request.set_queue_nanoseconds(static_cast<int64_t>(20'000 + bits % 65'536));
    request.set_run_nanoseconds(static_cast<int64_t>(400'000 + (bits >> 16) % 262'144));
    std::ignore = request.SerializeToString(&serialized);
    step.Begin();
    step.Request(id, "", serialized);
    if (count % 100 == 0) step.summary().Scalar("score", static_cast<float>(bits >> 54));
    CheckOk(step.Finish());
  }
  CheckOk(run->Close());
  if (run->stats().dropped_records > 0) throw std::runtime_error("the writer dropped records");
}

}  // namespace
}  // namespace graphtap

int main(int argc, char** argv) {
  const std::vector<std::string> args(argv + 1, argv + argc);
  if (args.size() != 3 || (args[2] != "own" && args[2] != "uuid")) {
    std::cerr << "usage: make_requests DIRECTORY BYTES own|uuid\n";
    return 2;
  }
  constexpr uint64_t kRuns = 2;
  std::vector<std::jthread> threads;
  threads.reserve(kRuns);
  for (uint64_t run = 0; run < kRuns; ++run) {
    threads.emplace_back(graphtap::WriteRequests, absl::StrCat(args[0], "/model", run),
                         std::stoull(args[1]) / kRuns, args[2] == "uuid", run);
  }
}
