#include "reader/runs/run_tail.h"

#include <re2/re2.h>

#include "base/status.h"
#include "proto/archive.h"
#include "proto/segment_name.h"
#include "reader/events/event_decoder.h"
#include "reader/runs/first_values.h"
#include "reader/summaries/segment_summary.h"

namespace graphtap {
namespace {

// A deleted file's position is kept for a while, in case the file comes back.
constexpr size_t kMaxGoneFiles = 64;

// A directory's time can be this coarse, so a change may hide behind a recent one.
constexpr absl::Duration kTimeResolution = absl::Seconds(3);

size_t HashOf(const proto::Cursor::File& entry) {
  return std::hash<std::string>()(entry.SerializeAsString());
}

}  // namespace

RunTail::RunTail(RunLocation location, ReadContext* context)
    : location_(std::move(location)),
      context_(*context),
      is_wanted_(context->matcher.WantsRun(location_.name())),
      summaries_{.has_unread_past = location_.has_other_readers,
                 .find_first_kind = FirstValues(location_, context->options.files)} {}

void RunTail::Restore(const proto::Cursor::Run& saved) {
  for (const auto& file : saved.files())
    files_[file.name()] = {.tail = FileTail(file), .saved_hash = HashOf(file)};
  for (const auto& tag : saved.tags())
    summaries_.kinds[tag.tag()] = ParseKind(tag.kind()).value_or(Kind::kOther);
  saved_tags_ = summaries_.kinds.entries().size();
  summaries_.has_unread_past = saved.has_unread_past();
  saved_has_unread_past_ = saved.has_unread_past();
}

void RunTail::Save(proto::Cursor::Run& saved) const {
  saved.set_name(location_.relative);
  saved.set_has_unread_past(summaries_.has_unread_past);
  for (const Files::value_type& file : files_) SaveFile(file, saved);
  SaveTags(0, saved);
}

bool RunTail::SaveChanges(proto::Cursor::Run& update) {
  update.set_name(location_.relative);
  update.set_has_unread_past(summaries_.has_unread_past);
  for (const std::string& name : unsaved_) SaveFileIfChanged(name, update);
  SaveTags(saved_tags_, update);
  const bool has_changed = saved_has_unread_past_ != summaries_.has_unread_past ||
                           !update.files().empty() || !update.forgotten_files().empty() ||
                           !update.tags().empty();
  unsaved_.clear();
  saved_tags_ = summaries_.kinds.entries().size();
  saved_has_unread_past_ = summaries_.has_unread_past;
  return has_changed;
}

void RunTail::SaveFileIfChanged(const std::string& name, proto::Cursor::Run& update) {
  const auto file = files_.find(name);
  if (file == files_.end()) return update.add_forgotten_files(name);
  size_t& saved_hash = file->second.saved_hash;
  if (SaveFile(*file, update)) {
    const size_t hash = HashOf(*update.files().rbegin());
    if (hash == saved_hash) update.mutable_files()->RemoveLast();
    saved_hash = hash;
  } else if (saved_hash != 0) {
    update.add_forgotten_files(name);
    saved_hash = 0;
  }
}

// Returns false for a file that needs no entry.
bool RunTail::SaveFile(const Files::value_type& file, proto::Cursor::Run& saved) const {
  const FileTail& tail = file.second.tail;
  // A gap is reported once, but the last name stays, to show one between it and the next.
  const bool is_reported = file.second.is_gone && tail.UnreadBytes() > 0;
  if (tail.is_unseen() || (is_reported && file.first != files_.rbegin()->first)) return false;
  proto::Cursor::File& entry = *saved.add_files();
  entry.set_name(file.first);
  tail.Save(entry);
  return true;
}

void RunTail::SaveTags(size_t first, proto::Cursor::Run& saved) const {
  for (const auto& [tag, kind] : std::span(summaries_.kinds.entries()).subspan(first)) {
    proto::Cursor::Tag& entry = *saved.add_tags();
    entry.set_tag(tag);
    entry.set_kind(std::string(KindName(kind)));
  }
}

// A reader that never saves must not gather the names of all the files that have come and gone.
void RunTail::Forget(const std::string& name) {
  const auto file = files_.extract(name);
  if (!file.empty() && file.mapped().saved_hash != 0) {
    unsaved_.insert(name);
  } else {
    unsaved_.erase(name);
  }
}

void RunTail::ScheduleFile(const std::string& name) {
  const auto file = files_.find(name);
  if (file != files_.end() && !file->second.is_gone) {
    scheduled_.insert(name);
  } else if (is_wanted_ && (name == kManifestName || IsEventFileName(name))) {
    WidenScope(Scope::kLiveFiles);
  }
}

std::vector<std::string> RunTail::BeginPass(Batch& batch) {
  // A file in doubt may hold back later ones, which no event will name again.
  if (is_in_doubt_) WidenScope(Scope::kEverything);
  is_in_doubt_ = false;
  const Scope scope = std::exchange(scope_, Scope::kScheduledFiles);
  absl::StatusOr<std::vector<std::string>> subdirectories = std::vector<std::string>();
  if (scope != Scope::kScheduledFiles) {
    subdirectories = Refresh(batch);
    is_missing_ = absl::IsNotFound(subdirectories.status());
    const bool is_unreadable = !subdirectories.ok() && !is_missing_;
    if (is_unreadable && !is_unreadable_)
      batch.notices.push_back(Unreadable(location_.name(), subdirectories.status()));
    is_unreadable_ = is_unreadable;
    if (is_missing_) MarkGone({});
    for (const auto& [name, file] : files_) {
      if (!file.is_gone && (scope == Scope::kEverything || !file.tail.is_finalized()))
        scheduled_.insert(name);
    }
    ReadManifests(batch);
    FinalizeOlderFiles();
    ReportGone(batch);
  }
  due_.assign(scheduled_.begin(), scheduled_.end());
  unsaved_.merge(scheduled_);
  scheduled_.clear();
  return std::move(subdirectories).value_or(std::vector<std::string>());
}

absl::StatusOr<std::vector<std::string>> RunTail::Refresh(Batch& batch) {
  FileSystem& files = *context_.options.files;
  ASSIGN_OR_RETURN(const FileInfo info, files.Stat(location_.directory));
  if (info == listed_) return std::vector<std::string>();
  const bool is_settled =
      absl::AbsDuration(context_.options.clock->Now() - info.modified) > kTimeResolution;
  ASSIGN_OR_RETURN(DirectoryListing listing, ListRun(location_, files));
  std::vector<std::string>& names = listing.event_files;
  const auto is_new = [&](const std::string& name) { return !files_.contains(name); };
  if (!is_settled && std::ranges::any_of(names, is_new)) {
    // A listing can hold a new file and miss the one made just before it. A second one has that.
    const std::string last = names.back();
    ASSIGN_OR_RETURN(listing, ListRun(location_, files));
    const size_t too_new =
        std::erase_if(names, [&](const std::string& name) { return name > last; });
    if (too_new > 0) WidenScope(Scope::kLiveFiles);
  }
  listed_ = is_settled ? info : FileInfo();
  if (is_wanted_) {
    MarkGone(names);
    for (const std::string& name : names) AddFile(name, batch);
    for (std::string& name : listing.older_manifests) {
      if (name <= last_older_manifest_) continue;
      last_older_manifest_ = name;
      older_manifests_.push_back(std::move(name));
    }
  }
  return std::move(listing.subdirectories);
}

void RunTail::MarkGone(const std::vector<std::string>& present) {
  for (auto& [name, file] : files_) {
    if (file.is_gone || std::ranges::binary_search(present, name)) continue;
    file.is_gone = true;
    gone_.push_back(name);
    newly_gone_.push_back(name);
    unsaved_.insert(name);
  }
}

// Call this after the manifest has been read, because that knows how long a deleted segment was.
void RunTail::ReportGone(Batch& batch) {
  for (const std::string& name : std::exchange(newly_gone_, {}))
    ReportIfUnread(*files_.find(name), batch);
  // A run that went as a whole may come back as a whole.
  if (is_missing_ || gone_.size() == files_.size()) return;
  while (gone_.size() > kMaxGoneFiles) {
    Forget(gone_.front());
    gone_.pop_front();
  }
}

void RunTail::ReportIfUnread(const Files::value_type& gone, Batch& batch) const {
  const FileTail& tail = gone.second.tail;
  const uint64_t unread = tail.UnreadBytes();
  if (unread == 0 && !(tail.is_unseen() && SegmentName::Parse(gone.first))) return;
  batch.notices.push_back(
      {Notice::Type::kGap, Relative(gone.first), tail.offset(), unread,
       absl::StrCat("was deleted with ", unread > 0 ? absl::StrCat(unread) : "all its",
                    " bytes unread")});
}

void RunTail::AddFile(const std::string& name, Batch& batch) {
  const auto [entry, is_new] = files_.try_emplace(name);
  if (entry->second.is_gone) {
    entry->second.is_gone = false;
    std::erase(gone_, name);
    scheduled_.insert(name);
  }
  if (!is_new) return;
  scheduled_.insert(name);
  FileTail& tail = entry->second.tail;
  if (!gone_.empty()) {
    const uint64_t identity =
        context_.options.files->Stat(location_.PathOf(name)).value_or(FileInfo()).identity;
    for (const std::string& old_name : gone_) {
      const FileTail& old = files_[old_name].tail;
      if (old.identity() == identity)
        tail.AdoptIfRenamed(old, location_.PathOf(name), *context_.options.files);
    }
  }
  if (tail.is_unseen()) AdoptIfRotated(*entry);
  if (entry == files_.begin()) return;
  // The file before this one may have had an entry in the cursor only because it was the last.
  unsaved_.insert(std::prev(entry)->first);
  const auto segment = SegmentName::Parse(name);
  const auto previous = SegmentName::Parse(std::prev(entry)->first);
  if (segment && previous && segment->index > previous->index + 1) {
    batch.notices.push_back(
        {Notice::Type::kGap, Relative(name), 0, 0,
         absl::StrCat(segment->index - previous->index - 1, " segment(s) before it are missing")});
  }
}

// logrotate moves or copies NAME to NAME.1, and that to NAME.2 or NAME.1.gz, and leaves other files
// under the old names.
void RunTail::AdoptIfRotated(Files::value_type& added) {
  static const RE2 kRotated(R"((.+?)(?:[.-][\d-]+)(?:\.gz)?)");
  std::string stem;
  if (!RE2::FullMatch(added.first, kRotated, &stem) || !files_.contains(stem)) return;
  FileTail& tail = added.second.tail;
  for (auto other = files_.find(stem);
       other != files_.end() && other->first.starts_with(stem) && tail.is_unseen(); ++other)
    tail.AdoptIfCopied(other->second.tail, location_.PathOf(added.first), *context_.options.files);
}

void RunTail::ReadManifests(Batch& batch) {
  if (files_.empty()) return;
  FileSystem& files = *context_.options.files;
  for (const std::string& name : std::exchange(older_manifests_, {}))
    ApplyManifest(name, LoadManifest(files, location_.directory, name), batch);
  const std::string path = location_.PathOf(kManifestName);
  const absl::StatusOr<FileInfo> info = files.Stat(path);
  if (!info.ok() || *info == manifest_info_) return;
  if (info->identity != manifest_info_.identity || info->size < manifest_info_.size)
    manifest_offset_ = 0;
  const auto file = files.OpenForReading(path);
  if (!file.ok()) return;
  manifest_info_ = *info;
  const absl::StatusOr<ManifestPart> part = ReadManifest(**file, manifest_offset_);
  if (part.ok()) manifest_offset_ = part->end_offset;
  ApplyManifest(std::string(kManifestName), part, batch);
}

// Everything can be read without the manifest, so only a format that is too new is reported.
void RunTail::ApplyManifest(const std::string& manifest, const absl::StatusOr<ManifestPart>& part,
                            Batch& batch) {
  if (absl::IsUnimplemented(part.status())) {
    batch.notices.push_back({Notice::Type::kNewerFormat, Relative(manifest), 0, 0,
                             std::string(part.status().message())});
  }
  if (!part.ok()) return;
  for (const auto& [name, segment] : part->segments) {
    const auto entry = files_.find(name);
    if (entry == files_.end()) {
      // The segment was finished after the listing, or deleted long ago.
      if (name > files_.rbegin()->first) unlisted_[name] = segment.bytes();
      continue;
    }
    FileTail& tail = entry->second.tail;
    tail.Finalize(segment.bytes());
    unsaved_.insert(name);
    if (!entry->second.is_gone) scheduled_.insert(name);
    if (!tail.is_unseen() || MayPassFilter(segment, context_.options.filter)) continue;
    if (const auto now = StatSegment(*context_.options.files, location_.PathOf(name));
        now.ok() && now->size == segment.bytes()) {
      tail.SkipAll(*now);
    }
  }
}

// A file that the manifest does not list has its final size once it has a successor.
void RunTail::FinalizeOlderFiles() {
  const Files::value_type* previous = nullptr;
  for (auto& entry : files_) {
    if (const auto listed = unlisted_.extract(entry.first))
      entry.second.tail.Finalize(listed.mapped());
    if (entry.second.is_gone) continue;
    if (previous != nullptr && !previous->second.tail.is_finalized()) {
      const auto info = StatSegment(*context_.options.files, location_.PathOf(previous->first));
      if (info.ok()) files_[previous->first].tail.Finalize(info->size);
    }
    previous = &entry;
  }
  while (unlisted_.size() > kMaxGoneFiles) unlisted_.erase(unlisted_.begin());
}

bool RunTail::Next(Batch& batch) {
  batch.run = location_.name();
  while (!due_.empty()) {
    const auto entry = files_.find(due_.front());
    if (entry == files_.end() || entry->second.is_gone) {
      due_.pop_front();
      continue;
    }
    File& file = entry->second;
    bool has_read = false;
    const absl::Status status = ReadFile(*entry, batch, has_read);
    // Retention deletes segments at any time, and a follower may see any file go.
    const bool has_gone =
        absl::IsNotFound(status) && (context_.options.follow || SegmentName::Parse(entry->first));
    if (has_gone && SegmentName::Parse(entry->first)) {
      file.is_gone = true;
      gone_.push_back(entry->first);
      ReportIfUnread(*entry, batch);
    }
    const bool is_unreadable = !status.ok() && !has_gone;
    if (is_unreadable && !file.is_unreadable)
      batch.notices.push_back(Unreadable(batch.file, status));
    file.is_unreadable = is_unreadable;
    if (!file.tail.is_visiting()) {
      due_.pop_front();
      is_in_doubt_ |= file.tail.is_in_doubt();
      // Our own segments are one stream, whose order matters.
      if (file.tail.is_in_doubt() && SegmentName::Parse(entry->first)) due_.clear();
    }
    if (has_read) return true;
  }
  return false;
}

// Lets an unseen file's summary say which parts of it to read, or stand in for all of them.
void RunTail::ConsultSummary(Files::value_type& entry, Batch& batch) {
  const ReadOptions& options = context_.options;
  if (!options.takes_totals && options.filter == Filter{.runs = options.filter.runs}) return;
  const std::unique_ptr<SegmentSummary> summary =
      SegmentSummary::Open(location_.PathOf(entry.first), *options.files, options.summaries);
  if (summary == nullptr || !summary->AgreesWith(summaries_)) return;

  ReadHistory whole(summary->head().file());
  if (options.takes_totals && summary->HasTotalsFor(options.filter) &&
      options.takes_totals({batch.file, whole.end(), summary->SuitsChartsOf(files_.size())})) {
    batch.totals = summary->ReadTotals();
  }
  std::optional<std::vector<ByteRange>> ranges = std::vector<ByteRange>();
  if (batch.totals == nullptr) ranges = summary->FindRanges(context_.matcher, batch.run);
  if (!ranges) return;
  summary->TeachKinds(summaries_);
  entry.second.tail.ReadOnly(*std::move(ranges), std::move(whole), summary->file_info());
}

absl::Status RunTail::ReadFile(Files::value_type& entry, Batch& batch, bool& has_read) {
  FileTail& tail = entry.second.tail;
  batch.file = Relative(entry.first);
  unsaved_.insert(entry.first);
  if (tail.is_unseen()) ConsultSummary(entry, batch);
  has_read = batch.totals != nullptr;
  if (!tail.is_visiting())
    RETURN_IF_ERROR(
        tail.Visit(location_.PathOf(entry.first), context_.options, context_.batch_bytes, batch));
  if (!tail.is_visiting() || has_read) return absl::OkStatus();
  RETURN_IF_ERROR(tail.Read(context_.options, batch));
  has_read = !batch.records.records.empty() || batch.records.damage || tail.is_visiting();
  DecodeRecords(summaries_, batch);
  context_.matcher.Apply(batch.values, batch.run);
  return absl::OkStatus();
}

void RunTail::Pause() {
  if (due_.empty()) return;
  if (const auto entry = files_.find(due_.front()); entry != files_.end())
    entry->second.tail.Pause();
}

}  // namespace graphtap
