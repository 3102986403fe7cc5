#include "store/object_reader.h"

#include <algorithm>

#include <absl/strings/match.h>

#include "base/status.h"
#include "base/units.h"
#include "store/listing.h"

namespace graphtap {
namespace {

constexpr size_t kBlockBytes = 32 * kKiB;
constexpr size_t kMaxBlocksAtOnce = 256;

class ObjectReader final : public ReadableFile {
 public:
  ObjectReader(StoreClient* client, BlockCache* cache, ObjectName name, const FileInfo& info,
               bool refuses_replacement)
      : client_(*client),
        cache_(*cache),
        name_(std::move(name)),
        info_(info),
        refuses_replacement_(refuses_replacement) {
    cache_.AddReader();
  }
  ~ObjectReader() override { cache_.RemoveReader(); }

  absl::StatusOr<size_t> Read(uint64_t offset, std::span<char> into) override {
    into = into.first(std::min<uint64_t>(into.size(), info_.size - std::min(info_.size, offset)));
    size_t done = 0;
    while (done < into.size()) {
      const uint64_t index = (offset + done) / kBlockBytes;
      Block block = cache_.Find(KeyOf(index));
      if (block == nullptr) {
        ASSIGN_OR_RETURN(block, Fetch(index, (offset + into.size() - 1) / kBlockBytes + 1 - index));
      }
      const size_t start = (offset + done) % kBlockBytes;
      if (start >= block->size()) break;  // A shorter object has taken its place.
      done += block->copy(&into[done], into.size() - done, start);
    }
    return done;
  }

  absl::StatusOr<FileInfo> Stat() override { return info_; }

 private:
  using Block = BlockCache::Block;

  BlockCache::Key KeyOf(uint64_t index) const { return {name_.ToString(), info_.identity, index}; }

  // Fetches blocks into the cache, and returns the first. While reads are sequential, it fetches
  // ever further ahead, up to this file's share of the cache.
  absl::StatusOr<Block> Fetch(uint64_t first, size_t needed) {
    const size_t share = std::clamp<size_t>(cache_.ShareOfAReader(), 1, kMaxBlocksAtOnce);
    ahead_ = std::min(std::max(first == next_ ? 8 * ahead_ : 1, needed), share);
    next_ = first + ahead_;
    const uint64_t start = first * kBlockBytes;
    const uint64_t end = std::min(info_.size, next_ * kBlockBytes);
    const absl::StatusOr<StoreReply> reply = client_.Send(
        {.object = name_,
         .range = absl::StrCat(start, "-", end - 1),
         .find_fault = [&](const StoreReply& got) { return FindFault(got, start, end); }});
    if (absl::IsOutOfRange(reply.status())) return std::make_shared<std::string>();
    if (!reply.ok()) return Within("cannot read " + name_.ToString(), reply.status());
    if (refuses_replacement_ && !IsOfSameObject(*reply))
      return absl::AbortedError(name_.ToString() + " was replaced while it was being read");

    // A server may ignore the range, and send it all.
    const absl::string_view bytes =
        absl::ClippedSubstr(reply->body, reply->status == 206 ? 0 : start, end - start);
    Block block;
    const size_t count = std::max<size_t>(1, (bytes.size() + kBlockBytes - 1) / kBlockBytes);
    // Backwards, so that the blocks that are needed first are the last to be evicted.
    for (size_t i = count; i-- > 0;) {
      block = std::make_shared<std::string>(bytes.substr(i * kBlockBytes, kBlockBytes));
      cache_.Keep(KeyOf(first + i), block);
    }
    return block;
  }

  bool IsOfSameObject(const StoreReply& reply) {
    if (!first_etag_) first_etag_ = reply.etag;
    const bool has_same_size =
        reply.status == 206 ? reply.content_range.empty() ||
                                  absl::EndsWith(reply.content_range, absl::StrCat("/", info_.size))
                            : reply.body.size() == info_.size;
    return has_same_size && reply.etag == first_etag_;
  }

  // Checks that a reply has the bytes that were asked for. Otherwise one that was cut off would
  // pass for the object's end, and an error page for its contents.
  std::string FindFault(const StoreReply& reply, uint64_t start, uint64_t end) const {
    const bool is_part = reply.status == 206;
    if (is_part && !reply.content_range.empty() &&
        !absl::StartsWith(reply.content_range, absl::StrCat("bytes ", start, "-"))) {
      return "with another range than was asked for";
    }
    const uint64_t expected = is_part ? end - start : info_.size;
    const bool was_replaced =
        !reply.etag.empty() && IdentityOfObject(name_, reply.etag) != info_.identity;
    if (reply.body.size() == expected || was_replaced) return "";
    return absl::StrCat("with ", reply.body.size(), " bytes in place of ", expected);
  }

  StoreClient& client_;
  BlockCache& cache_;
  const ObjectName name_;
  const FileInfo info_;
  const bool refuses_replacement_;
  std::optional<std::string> first_etag_;
  uint64_t next_ = UINT64_MAX;
  size_t ahead_ = 1;
};

}  // namespace

std::unique_ptr<ReadableFile> ReadObject(StoreClient* client, BlockCache* cache, ObjectName name,
                                         const FileInfo& info, bool refuses_replacement) {
  return std::make_unique<ObjectReader>(client, cache, std::move(name), info, refuses_replacement);
}

}  // namespace graphtap
