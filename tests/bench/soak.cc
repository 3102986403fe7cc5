// Floods a capped logdir from 50 runs, and prints its size, the memory and the descriptors as it
// goes.

#include <filesystem>
#include <fstream>
#include <iostream>
#include <thread>

#include <absl/strings/str_format.h>

#include "graphtap/writer/retention.h"
#include "graphtap/writer/run_writer.h"

namespace graphtap {
namespace {

namespace fs = std::filesystem;

constexpr int kRuns = 50;
constexpr int64_t kRecords = 100'000'000;
constexpr uint64_t kCap = uint64_t{200} << 20;
constexpr double kMiB = 1 << 20;

uint64_t BytesUnder(const std::string& directory) {
  uint64_t bytes = 0;
  std::error_code gone;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(directory)) {
    const uint64_t size = entry.file_size(gone);
    if (!gone) bytes += size;
  }
  return bytes;
}

double ResidentMiB() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<double>(getpagesize()) / kMiB;
}

bool Soak(const std::string& logdir) {
  Retention retention(logdir, {.archive_after = absl::ZeroDuration(), .max_bytes = kCap});
  std::vector<std::unique_ptr<RunWriter>> runs(kRuns);
  for (int i = 0; i < kRuns; ++i) {
    runs[i] =
        RunWriter::Open(absl::StrFormat("%s/%d", logdir, i), {.durability = Durability::kBuffered,
                                                              .write_timeout = absl::Hours(1),
                                                              .retention = &retention})
            .value();
  }
  retention.StartSweeping();
  std::atomic<uint64_t> largest = 0;
  const std::jthread watcher([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      largest = std::max<uint64_t>(largest, BytesUnder(logdir));
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  });

  absl::Status status;
  for (int64_t record = 1; record <= kRecords; ++record) {
    status.Update(
        runs[record % kRuns]->Scalar("loss", 1.0F / static_cast<float>(record), record / kRuns));
    if (record % (kRecords / 10) != 0) continue;
    absl::PrintF("%9d records: at most %.1f MiB on disk, %.0f MiB resident, %d descriptors\n",
                 record, static_cast<double>(largest) / kMiB, ResidentMiB(),
                 std::distance(fs::directory_iterator("/proc/self/fd"), {}));
  }
  for (const auto& run : runs) status.Update(run->Close());
  std::cout << "writers: " << status << '\n';
  return status.ok() && largest <= kCap + kCap / 10;
}

}  // namespace
}  // namespace graphtap

int main(int argc, char** argv) try {
  if (argc != 2 || std::filesystem::exists(argv[1]))
    throw std::runtime_error("usage: soak NEW_DIRECTORY");
  return graphtap::Soak(argv[1]) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
