// Seeded logs of every kind of record, and seeded filters that fit them.
#pragma once

#include <random>
#include <string>
#include <vector>

#include "graphtap/proto/event.pb.h"
#include "tests/support/logs.h"

namespace graphtap {

class RandomLog {
 public:
  // Writes the runs "logs/served", in graphtap's segments, and "logs/trained", in files like
  // TensorFlow's. Even seeds give requests UUIDs, and odd ones the daemon's own ids.
  RandomLog(MemoryFileSystem& files, uint32_t seed);

  Filter PickFilter();
  uint64_t Below(uint64_t bound) { return random_() % bound; }
  const std::vector<std::string>& ids() const { return ids_; }

  static constexpr int64_t kSteps = 5000;

 private:
  void WriteServed(MemoryFileSystem& files);
  void WriteTrained(MemoryFileSystem& files);
  proto::Event MakeRequest(int64_t step);
  proto::Event MakeCompanion(const proto::Event& request);
  proto::Event MakeEvent(int64_t step);
  void AddScalar(const std::string& tag, proto::Event& event);
  std::string RandomHex(size_t digits);
  void NameRequests(Filter& filter);

  std::mt19937_64 random_;
  const bool has_uuids_;
  std::vector<std::string> ids_;
  std::vector<std::string> trace_ids_;
};

}  // namespace graphtap
