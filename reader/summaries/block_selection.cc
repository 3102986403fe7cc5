#include "reader/summaries/block_selection.h"

#include <algorithm>

#include "reader/index/index_data.h"
#include "reader/summaries/summary_file.h"

namespace graphtap {
namespace {

using BlockSet = std::vector<bool>;
using StoredBlock = proto::SummaryHead::Block;

void KeepOnly(const BlockSet& kept, BlockSet& blocks) {
  for (size_t i = 0; i < blocks.size(); ++i) blocks[i] = blocks[i] && kept[i];
}

bool MayHoldReply(const StoredBlock& block, const Filter& filter) {
  return block.max_request_seconds() > filter.slower_than_seconds.value_or(-HUGE_VAL) &&
         std::ranges::any_of(block.replies(), [&](const proto::ReplyClass& reply) {
           return filter.Admits(ReplyClass::FromProto(reply));
         });
}

// Applies all of the filter but what names requests.
BlockSet SelectByContents(const proto::SummaryHead& head, Matcher& matcher) {
  const Filter& filter = matcher.filter();
  uint64_t kinds = filter.kinds.empty() ? UINT64_MAX : 0;
  for (const Kind kind : filter.kinds) kinds |= BitOfKind(kind);
  uint64_t tags = 0;
  for (int i = 0; i < head.tags_size(); ++i) {
    if (matcher.WantsTag(head.tags(i).name())) tags |= BitOfTag(i);
  }
  const AxisRange steps = {filter.min_step, filter.max_step};
  const AxisRange micros = {ToMicros(filter.min_wall_time), ToMicros(filter.max_wall_time)};

  BlockSet blocks;
  for (const StoredBlock& block : head.blocks()) {
    const AxisRanges extent = ExtentFromProto(block.extent());
    blocks.push_back((block.contents() & kinds) != 0 && (block.contents() & tags) != 0 &&
                     extent.steps.Overlaps(steps) && extent.micros.Overlaps(micros) &&
                     (!filter.only_failures || (block.contents() & kFailureBit) != 0) &&
                     (!filter.AsksAboutReplies() || MayHoldReply(block, filter)));
  }
  return blocks;
}

// Whether an id that starts with `start` could lie between the block's least and its greatest.
bool SpansId(const StoredBlock& block, absl::string_view start) {
  start = start.substr(0, kMaxIdBoundBytes);
  return !block.max_id().empty() &&
         absl::string_view(block.min_id()).substr(0, start.size()) <= start &&
         start <= absl::string_view(block.max_id());
}

// Returns those of the `candidates` that may have one of the filter's ids or prefixes.
BlockSet SelectByIds(const proto::SummaryHead& head, const KeyFilter& keys, const Filter& filter,
                     const BlockSet& candidates) {
  BlockSet blocks(candidates.size());
  const auto add = [&](const std::string& start, bool is_whole) {
    BlockSet spanning = candidates;
    for (int i = 0; i < head.blocks_size(); ++i)
      spanning[i] = spanning[i] && SpansId(head.blocks(i), start);
    if (std::ranges::count(spanning, true) == 0) return;
    BlockSet found(blocks.size());
    if (is_whole ? keys.FindId(start, found) : keys.FindPrefix(start, found))
      KeepOnly(found, spanning);
    for (size_t i = 0; i < blocks.size(); ++i) blocks[i] = blocks[i] || spanning[i];
  };
  for (const std::string& id : filter.requests) add(id, /*is_whole=*/true);
  for (const std::string& prefix : filter.request_prefixes) add(prefix, /*is_whole=*/false);
  return blocks;
}

// Keeps the blocks that may have the key of one of `texts`.
void KeepWithAnyKey(const KeyFilter& keys, const std::vector<std::string>& texts,
                    const auto& key_of, BlockSet& blocks) {
  if (texts.empty() || std::ranges::count(blocks, true) == 0) return;
  BlockSet found(blocks.size());
  for (const std::string& text : texts) {
    if (!keys.FindKey(key_of(text), found)) return;
  }
  KeepOnly(found, blocks);
}

bool HasAnyStep(const StoredBlock& block, const StepsByRun* all, absl::string_view run) {
  if (all == nullptr) return false;
  const auto steps = all->find(run);
  if (steps == all->end()) return false;
  const auto step = std::ranges::lower_bound(steps->second, block.extent().min_step());
  return step != steps->second.end() && *step <= block.extent().max_step();
}

}  // namespace

std::vector<bool> SelectBlocks(const proto::SummaryHead& head, const KeyFilter& keys,
                               Matcher& matcher, absl::string_view run) {
  const Filter& filter = matcher.filter();
  BlockSet blocks = SelectByContents(head, matcher);
  if (!filter.NamesRequests()) return blocks;

  const bool has_ids = !filter.requests.empty() || !filter.request_prefixes.empty();
  BlockSet named = has_ids ? SelectByIds(head, keys, filter, blocks) : blocks;
  KeepWithAnyKey(keys, filter.trace_ids, KeyOfTrace, named);
  for (const auto& header : filter.headers) {
    const auto key_of = [&](const std::string& value) { return KeyOfHeader(header.first, value); };
    KeepWithAnyKey(keys, header.second, key_of, named);
  }
  for (int i = 0; i < head.blocks_size(); ++i) {
    blocks[i] =
        blocks[i] && (named[i] || HasAnyStep(head.blocks(i), filter.request_steps.get(), run));
  }
  return blocks;
}

}  // namespace graphtap
