// Times the writer library, and prints records per second as JSON. run.py sets it beside the peers.

#include <filesystem>
#include <iostream>
#include <thread>

#include <absl/strings/str_format.h>

#include "graphtap/proto/event.pb.h"
#include "graphtap/writer/run_writer.h"

namespace graphtap {
namespace {

constexpr int kRuns = 5;

void Check(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

// As the peer's are: a float tensor, with its plugin's name.
std::vector<std::string> ScalarEvents(int count) {
  std::vector<std::string> events;
  for (int i = 0; i < count; ++i) {
    proto::Event event;
    event.set_wall_time(1.7e9 + i);
    event.set_step(i / 10);
    proto::Summary::Value& value = *event.mutable_summary()->add_value();
    value.set_tag(absl::StrFormat("metrics/tag_%d", i % 10));
    value.mutable_metadata()->mutable_plugin_data()->set_plugin_name("scalars");
    value.mutable_tensor()->set_dtype(proto::DT_FLOAT);
    value.mutable_tensor()->mutable_tensor_shape();
    value.mutable_tensor()->add_float_val(0.5);
    events.push_back(event.SerializeAsString());
  }
  return events;
}

// The median rate. Closing the run is timed too, so every record has reached the kernel.
double Rate(const std::string& directory, Durability durability, int threads, int records_each,
            const auto& write) {
  std::vector<double> rates;
  for (int i = 0; i < kRuns; ++i) {
    const auto run =
        RunWriter::Open(directory, {.durability = durability, .write_timeout = absl::Hours(1)})
            .value();
    const absl::Duration start = SystemClock().Elapsed();
    std::vector<std::jthread> workers(threads);
    for (std::jthread& worker : workers) {
      worker = std::jthread([&] {
        for (int record = 0; record < records_each; ++record) Check(write(*run, record));
      });
    }
    workers.clear();
    Check(run->Close());
    rates.push_back(threads * records_each /
                    absl::ToDoubleSeconds(SystemClock().Elapsed() - start));
    std::filesystem::remove_all(directory);
  }
  std::ranges::sort(rates);
  return rates[kRuns / 2];
}

void Measure(const std::string& directory) {
  constexpr int kRecords = 2'000'000;
  constexpr int kSyncedRecords = 500;
  const std::vector<std::string> events = ScalarEvents(kRecords);
  const auto append = [&](RunWriter& run, int record) { return run.Append(events[record]); };
  const auto scalar = [](RunWriter& run, int record) {
    return run.Scalar("metrics/tag_0", 0.5, record);
  };
  absl::PrintF(R"({"append": %.0f, "scalar": %.0f, "synced_1": %.0f, "synced_16": %.0f})"
               "\n",
               Rate(directory, Durability::kBuffered, 1, kRecords, append),
               Rate(directory, Durability::kBuffered, 1, kRecords, scalar),
               Rate(directory, Durability::kSynced, 1, kSyncedRecords, append),
               Rate(directory, Durability::kSynced, 16, kSyncedRecords, append));
}

}  // namespace
}  // namespace graphtap

int main(int argc, char** argv) try {
  if (argc != 2 || std::filesystem::exists(argv[1]))
    throw std::runtime_error("usage: writer_bench NEW_DIRECTORY");
  graphtap::Measure(argv[1]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
