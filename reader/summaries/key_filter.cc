#include "reader/summaries/key_filter.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include <absl/numeric/int128.h>

#include "proto/frame.h"
#include "proto/stable_hash.h"
#include "reader/summaries/summary_file.h"

namespace graphtap {
namespace {

// A key's hash is scaled to a slot, of which there are 2^8 for each key. So one search in 256 finds
// a key that is not there, and reads a block in vain.
constexpr int kSlotBitsOfAKey = 8;
constexpr int kSlotBitsOfAPage = kSlotBitsOfAKey + 11;
constexpr uint64_t kBlockMask = kMaxSummaryBlocks - 1;
constexpr size_t kMaxKeys = size_t{1} << 23;
constexpr size_t kPageHeaderBytes = 2 * sizeof(uint32_t);

enum Seed : uint8_t { kStemSeed = 1, kTraceSeed, kHeaderSeed };

uint64_t KeyOfStem(absl::string_view id, size_t stem_bytes) {
  return StableHash(id.substr(0, stem_bytes), kStemSeed) & ~kBlockMask;
}

uint64_t KeyOfWholeId(absl::string_view id, size_t stem_bytes, uint64_t stem) {
  return StableHash(absl::ClippedSubstr(id, stem_bytes), stem) & ~kBlockMask;
}

// A search for a whole id must not find a shared stem, which may be in every block.
uint64_t KeyOfSharedStem(uint64_t stem) { return StableHash("", ~stem) & ~kBlockMask; }

uint64_t SlotOf(uint64_t key, uint64_t key_count) {
  return absl::Uint128High64(absl::uint128(key & ~kBlockMask) * (key_count << kSlotBitsOfAKey));
}

int BitsOfABlock(const proto::SummaryHead& head) {
  return static_cast<int>(
      std::bit_width(static_cast<unsigned>(std::max(head.blocks_size() - 1, 0))));
}

// A page starts with this, so that it cannot pass for another page or for another file's.
uint32_t SealOf(const proto::SummaryHead& head, size_t page) {
  return head.file().checksum() + static_cast<uint32_t>(page);
}

// The first bit is the lowest of the first byte.
class BitWriter {
 public:
  explicit BitWriter(std::string* out) : out_(*out) {}

  void Put(uint64_t bits, int count) {
    pending_ |= bits << pending_count_;
    for (pending_count_ += count; pending_count_ >= 8; pending_count_ -= 8, pending_ >>= 8)
      out_ += static_cast<char>(pending_);
  }

  void PutUnary(uint64_t number) {
    for (; number >= 32; number -= 32) Put(0, 32);
    Put(uint64_t{1} << number, static_cast<int>(number) + 1);
  }

  void Flush() { Put(0, 7); }

 private:
  std::string& out_;
  uint64_t pending_ = 0;
  int pending_count_ = 0;
};

// Past the end, it reads zeros.
class BitReader {
 public:
  explicit BitReader(absl::string_view bytes) : bytes_(bytes) {}

  uint64_t Take(int count) {
    const uint64_t bits = Peek() & ((uint64_t{1} << count) - 1);
    position_ += count;
    return bits;
  }

  uint64_t TakeUnary() {
    const uint64_t start = position_;
    while (Peek() == 0 && !has_overrun()) position_ += 32;
    position_ += std::countr_zero(Peek()) + 1;
    return position_ - start - 1;
  }

  bool has_overrun() const { return position_ > 8 * bytes_.size(); }

 private:
  uint32_t Peek() const {
    uint64_t word = 0;
    const absl::string_view rest = absl::ClippedSubstr(bytes_, position_ / 8);
    if (rest.size() >= sizeof(word)) {
      word = Load<uint64_t>(rest.data());
    } else {
      rest.copy(reinterpret_cast<char*>(&word), rest.size());
    }
    return static_cast<uint32_t>(word >> position_ % 8);
  }

  const absl::string_view bytes_;
  uint64_t position_ = 0;
};

std::string EncodePage(std::span<const uint64_t> keys, size_t page,
                       const proto::SummaryHead& head) {
  const std::array<uint32_t, 2> header = {SealOf(head, page), static_cast<uint32_t>(keys.size())};
  std::string bytes(reinterpret_cast<const char*>(header.data()), kPageHeaderBytes);
  BitWriter bits(&bytes);
  const int block_bits = BitsOfABlock(head);
  uint64_t last_slot = page << kSlotBitsOfAPage;
  for (const uint64_t key : keys) {
    const uint64_t slot = SlotOf(key, head.keys().count());
    const uint64_t gap = slot - std::exchange(last_slot, slot);
    bits.PutUnary(gap >> kSlotBitsOfAKey);
    bits.Put(gap % (1 << kSlotBitsOfAKey), kSlotBitsOfAKey);
    bits.Put(key & kBlockMask, block_bits);
  }
  bits.Flush();
  return Frame(bytes);
}

}  // namespace

uint64_t KeyOfTrace(absl::string_view trace_id) { return StableHash(trace_id, kTraceSeed); }

uint64_t KeyOfHeader(absl::string_view name, absl::string_view value) {
  return StableHash(value, StableHash(name, kHeaderSeed));
}

bool KeyFilterBuilder::HasRoom() {
  has_overflowed_ |= ids_.size() + keys_.size() >= kMaxKeys;
  return !has_overflowed_;
}

void KeyFilterBuilder::AddId(absl::string_view id, size_t block) {
  constexpr size_t kSampleSize = 256;
  if (stem_bytes_ == 0) {
    if (sample_.empty() || sample_.back().first != id || sample_.back().second != block)
      sample_.emplace_back(id, block);
    if (sample_.size() == kSampleSize) ChooseStemBytes();
  } else if (HasRoom()) {
    const uint64_t stem = KeyOfStem(id, stem_bytes_);
    ids_.push_back({stem | block, KeyOfWholeId(id, stem_bytes_, stem) | block});
  }
}

void KeyFilterBuilder::AddKey(uint64_t key, size_t block) {
  if (HasRoom()) keys_.push_back((key & ~kBlockMask) | block);
}

// Neighbours in a sorted sample share about as many bytes as it takes to tell the sample apart. A
// few more do that for a whole file. This gives 8 for random UUIDs, and all of a numbered id.
void KeyFilterBuilder::ChooseStemBytes() {
  constexpr size_t kShortestStem = 8;
  constexpr size_t kMoreForAFile = 6;
  std::vector<std::pair<std::string, size_t>> sample = std::move(sample_);
  std::ranges::sort(sample);
  std::vector<size_t> shared;
  for (size_t i = 1; i < sample.size(); ++i) {
    const std::string& id = sample[i].first;
    const std::string& before = sample[i - 1].first;
    if (id != before) shared.push_back(std::ranges::mismatch(id, before).in1 - id.begin());
  }
  std::ranges::sort(shared);
  stem_bytes_ =
      std::max(kShortestStem, shared.empty() ? 0 : shared[shared.size() / 2] + kMoreForAFile);
  for (const auto& [id, block] : sample) AddId(id, block);
}

// Returns whether any ids share their stem.
bool KeyFilterBuilder::AddKeysOfIds() {
  const auto differ = [](uint64_t a, uint64_t b) { return (a ^ b) > kBlockMask; };
  bool has_shared_stems = false;
  std::ranges::sort(ids_, {}, &Id::stem);
  keys_.reserve(keys_.size() + ids_.size());
  for (auto first = ids_.begin(); first != ids_.end();) {
    const auto end =
        std::find_if(first, ids_.end(), [&](const Id& id) { return differ(id.stem, first->stem); });
    const bool is_shared =
        std::any_of(first, end, [&](const Id& id) { return differ(id.whole, first->whole); });
    has_shared_stems |= is_shared;
    for (; first != end; ++first) {
      keys_.push_back(is_shared ? first->whole : first->stem);
      if (is_shared)
        keys_.push_back(KeyOfSharedStem(first->stem & ~kBlockMask) | (first->stem & kBlockMask));
    }
  }
  ids_ = std::vector<Id>();
  return has_shared_stems;
}

void KeyFilterBuilder::Finish(proto::SummaryHead& head, std::string& out) {
  if (stem_bytes_ == 0) ChooseStemBytes();
  if (has_overflowed_) return;
  proto::SummaryHead::Keys& layout = *head.mutable_keys();
  layout.set_stem_bytes(static_cast<uint32_t>(stem_bytes_));
  layout.set_has_shared_stems(AddKeysOfIds());
  if (!std::ranges::is_sorted(keys_)) std::ranges::sort(keys_);
  keys_.erase(std::ranges::unique(keys_).begin(), keys_.end());
  layout.set_count(keys_.size());

  auto first = keys_.begin();
  for (size_t page = 0; page << kSlotBitsOfAPage < keys_.size() << kSlotBitsOfAKey; ++page) {
    const auto end = std::partition_point(first, keys_.end(), [&](uint64_t key) {
      return SlotOf(key, keys_.size()) >> kSlotBitsOfAPage <= page;
    });
    const std::string frame = EncodePage({first, end}, page, head);
    layout.add_page_bytes(static_cast<uint32_t>(frame.size()));
    out += frame;
    first = end;
  }
}

std::optional<std::string> KeyFilter::ReadPage(size_t page) const {
  const auto& sizes = head_.keys().page_bytes();
  if (page >= static_cast<size_t>(sizes.size())) return std::nullopt;
  const auto size = sizes.begin() + static_cast<ptrdiff_t>(page);
  std::optional<std::string> bytes =
      ReadSummaryRecord(file_, std::accumulate(sizes.begin(), size, offset_), *size);
  if (!bytes || bytes->size() < kPageHeaderBytes ||
      Load<uint32_t>(bytes->data()) != SealOf(head_, page)) {
    return std::nullopt;
  }
  return bytes;
}

bool KeyFilter::FindKey(uint64_t key, std::vector<bool>& blocks) const {
  if (!head_.has_keys()) return false;
  if (head_.keys().count() == 0) return true;
  const uint64_t wanted = SlotOf(key, head_.keys().count());
  const std::optional<std::string> page = ReadPage(wanted >> kSlotBitsOfAPage);
  if (!page) return false;
  BitReader bits(absl::string_view(*page).substr(kPageHeaderBytes));
  const int block_bits = BitsOfABlock(head_);
  uint64_t slot = wanted >> kSlotBitsOfAPage << kSlotBitsOfAPage;
  for (auto left = Load<uint32_t>(&(*page)[sizeof(uint32_t)]); left > 0 && slot <= wanted; --left) {
    slot += bits.TakeUnary() << kSlotBitsOfAKey;
    slot += bits.Take(kSlotBitsOfAKey);
    const uint64_t block = bits.Take(block_bits);
    if (bits.has_overrun() || block >= blocks.size()) return false;
    if (slot == wanted) blocks[block] = true;
  }
  return true;
}

bool KeyFilter::FindId(absl::string_view id, std::vector<bool>& blocks) const {
  const size_t stem_bytes = head_.keys().stem_bytes();
  const uint64_t stem = KeyOfStem(id, stem_bytes);
  return FindKey(stem, blocks) &&
         (!head_.keys().has_shared_stems() || FindKey(KeyOfWholeId(id, stem_bytes, stem), blocks));
}

bool KeyFilter::FindPrefix(absl::string_view prefix, std::vector<bool>& blocks) const {
  if (prefix.size() < head_.keys().stem_bytes()) return false;
  const uint64_t stem = KeyOfStem(prefix, head_.keys().stem_bytes());
  return FindKey(stem, blocks) &&
         (!head_.keys().has_shared_stems() || FindKey(KeyOfSharedStem(stem), blocks));
}

bool KeyFilter::IsIntact() const {
  for (int page = 0; page < head_.keys().page_bytes_size(); ++page) {
    if (!ReadPage(page)) return false;
  }
  return true;
}

}  // namespace graphtap
