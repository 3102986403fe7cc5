#include "reader/tables/column.h"

#include <algorithm>
#include <array>

#include "base/status.h"
#include "base/text.h"

namespace graphtap {
namespace {

struct LayoutFacts {
  const char* format;
  size_t value_bytes = 0;  // While it is being built.
  bool has_offsets = false;
  size_t buffers = 2;  // The first says which rows are null.
};

constexpr auto kLayouts = std::to_array<LayoutFacts>({{"b", 1},
                                                      {"C", 1},
                                                      {"s", 2},
                                                      {"i", 4},
                                                      {"l", 8},
                                                      {"L", 8},
                                                      {"f", 4},
                                                      {"g", 8},
                                                      {"u", 0, true, 3},
                                                      {"z", 0, true, 3},
                                                      {"+l", 0, true},
                                                      {"+m", 0, true},
                                                      {"+s", 0, false, 1}});

// What an exported ArrowSchema or ArrowArray owns. A consumer may move a child out, and then clears
// that child's `release`.
template <typename Struct, typename Payload>
struct Exported {
  Exported(Payload payload, size_t count) : payload(std::move(payload)), children(count) {
    pointers.reserve(count);
    for (Struct& child : children) pointers.push_back(&child);
  }
  Exported(const Exported&) = delete;
  ~Exported() {
    for (Struct& child : children) {
      if (child.release != nullptr) child.release(&child);
    }
  }

  static void Release(Struct* exported) {
    delete static_cast<Exported*>(exported->private_data);
    exported->release = nullptr;
  }

  Payload payload;
  std::vector<Struct> children;
  std::vector<Struct*> pointers;
};

ColumnBuffer PackBits(const ColumnBuffer& flags) {
  ColumnBuffer packed;
  const size_t size = (flags.size() + 7) / 8;
  auto* const bits = packed.Extend<uint8_t>(size);
  std::fill_n(bits, size, 0);
  for (size_t i = 0; i < flags.size(); ++i) bits[i / 8] |= flags.data()[i] << (i % 8);
  return packed;
}

}  // namespace

ColumnType ColumnType::ListOf(std::string name, ColumnType item) {
  item.name = "item";
  return {std::move(name), kList, {std::move(item)}};
}

ColumnType ColumnType::MapOf(std::string name, ColumnType value) {
  value.name = "value";
  const ColumnType key{"key", kText, {}, /*is_nullable=*/false};
  const ColumnType entries{"entries", kStruct, {key, std::move(value)}, /*is_nullable=*/false};
  return {std::move(name), kMap, {entries}};
}

void ColumnType::Export(ArrowSchema& out) const {
  using Owner = Exported<ArrowSchema, std::string>;
  auto owner = std::make_unique<Owner>(name, children.size());
  for (size_t i = 0; i < children.size(); ++i) children[i].Export(owner->children[i]);
  out = {.format = kLayouts[layout].format,
         .name = owner->payload.c_str(),
         .flags = is_nullable ? ARROW_FLAG_NULLABLE : 0,
         .n_children = std::ssize(children),
         .children = owner->pointers.data(),
         .release = Owner::Release,
         .private_data = owner.release()};
}

void ColumnData::Export(const std::shared_ptr<const ColumnData>& data, ArrowArray& out) {
  using Owner = Exported<ArrowArray, std::shared_ptr<const ColumnData>>;
  auto owner = std::make_unique<Owner>(data, data->children.size());
  for (size_t i = 0; i < data->children.size(); ++i) Export(data->children[i], owner->children[i]);
  out = {.length = static_cast<int64_t>(data->rows),
         .null_count = static_cast<int64_t>(data->nulls),
         .n_buffers = std::ssize(data->buffers),
         .n_children = std::ssize(data->children),
         .buffers = const_cast<const void**>(data->buffers.data()),
         .children = owner->pointers.data(),
         .release = Owner::Release,
         .private_data = owner.release()};
}

ColumnBuilder::ColumnBuilder(const ColumnType& type)
    : layout_(type.layout), children_(type.children.begin(), type.children.end()) {
  Reset();
}

void ColumnBuilder::Reset() {
  rows_ = 0;
  null_ranges_.clear();
  values_ = {};
  offsets_ = {};
  if (kLayouts[layout_].has_offsets) *offsets_.Extend<int32_t>(1) = 0;
}

bool ColumnBuilder::IsAscii(absl::string_view text) {
  uint8_t bits = 0;
  for (const char byte : text) bits |= static_cast<uint8_t>(byte);
  return bits < 0x80;
}

void ColumnBuilder::AddText(absl::string_view text) {
  return IsValidUtf8(text) ? AddBytes(text) : AddBytes(ToValidUtf8(text));
}

void ColumnBuilder::AddCopies(absl::string_view bytes, size_t count) {
  if (count == 0) return;
  const size_t start = values_.size();
  const size_t total = bytes.size() * count;
  char* const copies = values_.Extend(total);
  bytes.copy(copies, bytes.size());
  for (size_t done = bytes.size(); done < total; done *= 2)
    std::copy_n(copies, std::min(done, total - done), copies + done);
  auto* const ends = offsets_.Extend<int32_t>(count);
  for (size_t i = 0; i < count; ++i) ends[i] = static_cast<int32_t>(start + (i + 1) * bytes.size());
  rows_ += count;
}

ColumnBuilder& ColumnBuilder::AddKey(absl::string_view key) {
  items().field(0).AddText(key);
  ColumnBuilder& value = items().field(1);
  items().EndStruct();
  return value;
}

void ColumnBuilder::AddNulls(size_t count) {
  null_ranges_.emplace_back(rows_, count);
  rows_ += count;
  const LayoutFacts& facts = kLayouts[layout_];
  if (facts.has_offsets) {
    const size_t end = children_.empty() ? values_.size() : items().rows_;
    std::fill_n(offsets_.Extend<int32_t>(count), count, static_cast<int32_t>(end));
  } else {
    std::fill_n(values_.Extend(count * facts.value_bytes), count * facts.value_bytes, 0);
  }
}

size_t ColumnBuilder::bytes() const {
  size_t sum = offsets_.size() + values_.size();
  for (const ColumnBuilder& child : children_) sum += child.bytes();
  return sum;
}

// Returns the most rows that a struct has, here or further in.
size_t ColumnBuilder::CountLongest() const {
  size_t longest = layout_ == ColumnType::kStruct ? rows_ : 0;
  for (const ColumnBuilder& child : children_) longest = std::max(longest, child.CountLongest());
  return longest;
}

ColumnBuffer ColumnBuilder::MakeValidity() const {
  ColumnBuffer flags;
  char* const is_valid = flags.Extend(rows_);
  std::fill_n(is_valid, rows_, 1);
  for (const auto& [first, count] : null_ranges_) std::fill_n(is_valid + first, count, 0);
  return PackBits(flags);
}

absl::StatusOr<std::shared_ptr<const ColumnData>> ColumnBuilder::Finish() {
  // Most columns of a table of all kinds have only nulls. They share one block of zeros for all
  // their buffers, and nothing writes to it, so it takes almost no memory.
  const std::shared_ptr<const void> zeros(std::calloc(CountLongest() + 1, sizeof(int64_t)),
                                          std::free);
  if (zeros == nullptr) throw std::bad_alloc();
  return FinishAt(rows_, zeros);
}

absl::StatusOr<std::shared_ptr<const ColumnData>> ColumnBuilder::FinishAt(
    size_t rows, const std::shared_ptr<const void>& zeros) {
  const LayoutFacts& facts = kLayouts[layout_];
  if (rows > INT32_MAX || (facts.has_offsets && values_.size() > INT32_MAX))
    return absl::ResourceExhaustedError("one record makes a column of over 2 GiB");
  auto data = std::make_shared<ColumnData>();
  data->rows = rows;
  const auto add_buffer = [&](ColumnBuffer buffer) {
    buffer.Extend(0);  // Some consumers refuse a null pointer even for no bytes.
    buffer.Shrink();
    data->bytes += buffer.size();
    data->buffers.push_back(data->owned.emplace_back(std::move(buffer)).data());
  };
  if (rows_ == 0) {
    data->nulls = rows;
    data->zeros = zeros;
    data->buffers.assign(facts.buffers, zeros.get());
  } else {
    SkipTo(rows);
    for (const auto& [first, count] : null_ranges_) data->nulls += count;
    data->nulls == 0 ? data->buffers.push_back(nullptr) : add_buffer(MakeValidity());
    if (facts.has_offsets) add_buffer(std::move(offsets_));
    if (data->buffers.size() < facts.buffers)
      add_buffer(layout_ == ColumnType::kBool ? PackBits(values_) : std::move(values_));
  }
  for (ColumnBuilder& child : children_) {
    ASSIGN_OR_RETURN(data->children.emplace_back(),
                     child.FinishAt(layout_ == ColumnType::kStruct ? rows : child.rows_, zeros));
    data->bytes += data->children.back()->bytes;
  }
  Reset();
  return data;
}

}  // namespace graphtap
