#pragma once

#include <absl/container/flat_hash_map.h>

#include "runtime/device/backend/backend.h"

namespace graphtap::gpu {

// The test device's memory. Not thread-safe.
class CheckedMemory {
 public:
  // At() throws this for an access that a GPU would get wrong.
  struct Fault {
    std::string what;
  };

  // Says which command uses memory, and what is sure to be over by then. Times are from Tick().
  struct User {
    int64_t stream = 0;
    bool on_side_stream = false;
    int64_t time = 0;
    int64_t started_at = 0;  // Other streams' work before this has been waited for.
    // On the side stream, the main stream's work before this time comes first.
    int64_t forked_at = 0;
  };

  absl::StatusOr<Address> Allocate(uint64_t bytes);
  void Free(Address address);

  int64_t Tick() { return ++clock_; }
  void set_user(const User& user) { user_ = user; }

  // Returns where those bytes are on the host.
  char* At(Address address, uint64_t bytes, bool will_write);

  float Load(const Array& array, int64_t index);
  void Store(const Array& array, int64_t index, float value);

 private:
  struct Block {
    std::unique_ptr<char[]> bytes;
    uint64_t size = 0;
    User writer;
    User reader;
  };

  bool RacesWith(const User& earlier) const;

  absl::flat_hash_map<uint64_t, Block> blocks_;
  uint64_t last_block_ = 0;
  uint64_t used_bytes_ = 0;
  int64_t clock_ = 0;
  User user_;
};

}  // namespace graphtap::gpu
