#include "runtime/device/testing/checked_memory.h"

#include <cstring>

#include <absl/strings/str_cat.h>

#include "graphtap/runtime/dtype.h"
#include "runtime/device/testing/test_device.h"

namespace graphtap::gpu {
namespace {

// An address is a block's number and then an offset. No block's number is ever used again.
constexpr int kOffsetBits = 34;

}  // namespace

absl::StatusOr<Address> CheckedMemory::Allocate(uint64_t bytes) {
  if (used_bytes_ + bytes > kTestDeviceBytes) return absl::ResourceExhaustedError("out of memory");
  Block block{std::make_unique_for_overwrite<char[]>(bytes), bytes};
  used_bytes_ += bytes;
  blocks_[++last_block_] = std::move(block);
  return last_block_ << kOffsetBits;
}

void CheckedMemory::Free(Address address) {
  used_bytes_ -= blocks_.extract(address >> kOffsetBits).mapped().size;
}

bool CheckedMemory::RacesWith(const User& earlier) const {
  if (earlier.stream != user_.stream) return earlier.time > user_.started_at;
  return user_.on_side_stream && !earlier.on_side_stream && earlier.time > user_.forked_at;
}

char* CheckedMemory::At(Address address, uint64_t bytes, bool will_write) {
  const auto found = blocks_.find(address >> kOffsetBits);
  if (found == blocks_.end()) throw Fault{"a command uses memory that is not allocated"};
  Block& block = found->second;
  const uint64_t offset = address - (found->first << kOffsetBits);
  if (offset + bytes > block.size) {
    throw Fault{absl::StrCat("a command uses byte ", offset + bytes - 1, " of ", block.size)};
  }
  if (RacesWith(block.writer) || (will_write && RacesWith(block.reader))) {
    throw Fault{"two commands use the same memory with no synchronisation between them"};
  }
  if (block.writer.time == 0) {
    if (!will_write) throw Fault{"a command reads what nothing has written"};
    // These bytes are NaN, so that a value that is never written shows.
    std::memset(block.bytes.get(), 0xff, block.size);
  }
  // A read on the side stream runs last, and must not hide the reads that a later write there would
  // race with.
  User& last = will_write ? block.writer : block.reader;
  if (will_write || !RacesWith(last)) last = user_;
  return block.bytes.get() + offset;
}

float CheckedMemory::Load(const Array& array, int64_t index) {
  const int bytes = BytesOf(array.type);
  const char* const at = At(array.address + index * bytes, bytes, /*will_write=*/false);
  if (array.type == Type::kFloat) return *reinterpret_cast<const float*>(at);
  if (array.type == Type::kHalf) return static_cast<float>(*reinterpret_cast<const Half*>(at));
  return *at == 0 ? 0 : 1;
}

void CheckedMemory::Store(const Array& array, int64_t index, float value) {
  const int bytes = BytesOf(array.type);
  char* const at = At(array.address + index * bytes, bytes, /*will_write=*/true);
  if (array.type == Type::kFloat) {
    *reinterpret_cast<float*>(at) = value;
  } else if (array.type == Type::kHalf) {
    *reinterpret_cast<Half*>(at) = Half(value);
  } else {
    *at = value != 0 ? 1 : 0;
  }
}

}  // namespace graphtap::gpu
