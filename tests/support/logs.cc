#include "tests/support/logs.h"

#include <filesystem>
#include <numeric>
#include <thread>

#include <absl/strings/str_cat.h>
#include <google/protobuf/text_format.h>

#include "graphtap/proto/event.pb.h"
#include "proto/frame.h"
#include "proto/segment_name.h"

namespace graphtap {

TempDir::TempDir() : path_(std::filesystem::temp_directory_path() / "graphtap-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string EventBytes(const std::string& text) {
  proto::Event event;
  if (!google::protobuf::TextFormat::ParseFromString(text, &event)) throw std::runtime_error(text);
  return event.SerializeAsString();
}

std::string ScalarEvent(int64_t step) {
  proto::Event event;
  event.set_wall_time(1000.0 + static_cast<double>(step));
  event.set_step(step);
  proto::Summary::Value& value = *event.mutable_summary()->add_value();
  value.set_tag("x");
  value.set_simple_value(static_cast<float>(step));
  return event.SerializeAsString();
}

std::string Scalars(int64_t first, int64_t end) {
  std::string frames;
  for (int64_t step = first; step < end; ++step) frames += Frame(ScalarEvent(step));
  return frames;
}

std::vector<int64_t> Steps(int64_t first, int64_t end) {
  std::vector<int64_t> steps(end - first);
  std::iota(steps.begin(), steps.end(), first);
  return steps;
}

Seen Drain(LogReader& reader) {
  Seen seen;
  for (Batch batch; reader.Next(batch);) {
    seen.notices.insert(seen.notices.end(), batch.notices.begin(), batch.notices.end());
    for (const auto& value : batch.values) {
      seen.steps.push_back(value.step);
      if (value.sequence != 0) seen.sequences.push_back(value.sequence);
      seen.lines.push_back(
          absl::StrCat(batch.run, " ", value.step, " ", KindName(value.kind), " ", value.tag, " ",
                       value.kind == Kind::kScalar ? absl::StrCat(value.scalar) : value.text));
    }
  }
  return seen;
}

Seen ReadAll(const std::string& path, ReadOptions options) {
  return Drain(*Must(LogReader::Open(path, std::move(options))));
}

std::vector<std::string> EventFiles(FileSystem& files, const std::string& directory) {
  std::vector<std::string> paths;
  for (const DirectoryEntry& entry : Must(files.List(directory))) {
    if (IsEventFileName(entry.name)) paths.push_back(JoinPath(directory, entry.name));
  }
  std::ranges::sort(paths);
  return paths;
}

void WaitUntil(const std::function<bool()>& condition) {
  const absl::Duration deadline = SystemClock().Elapsed() + absl::Seconds(60);
  while (!condition()) {
    if (SystemClock().Elapsed() > deadline) throw std::runtime_error("the condition never held");
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

}  // namespace graphtap
