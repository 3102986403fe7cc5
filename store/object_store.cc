#include "graphtap/store/object_store.h"

#include <absl/strings/match.h>

#include "base/status.h"
#include "graphtap/base/clock.h"
#include "graphtap/base/mutex.h"
#include "store/listing.h"
#include "store/object_reader.h"
#include "store/object_writer.h"

namespace graphtap {
namespace {

// A listing is used for at least this many times as long as it took to fetch.
constexpr int kLifetimePerListingTime = 10;

// How long a listing that failed is not tried again.
constexpr absl::Duration kFailureLifetime = absl::Seconds(1);

absl::Status NotForObjects(absl::string_view action, const std::string& path) {
  return absl::UnimplementedError(
      absl::StrCat("cannot ", action, " ", path, " in an object store"));
}

bool IsAtOrUnder(const std::string& url, const std::string& root) {
  return absl::StartsWith(url, root) && (url.size() == root.size() || url[root.size()] == '/');
}

class StoreFileSystem final : public FileSystem {
 public:
  explicit StoreFileSystem(const StoreOptions& options)
      : options_(options), client_(options.cancelled) {}

  absl::StatusOr<std::unique_ptr<ReadableFile>> OpenForReading(const std::string& path) override {
    if (!IsStoreUrl(path)) return local_.OpenForReading(path);
    ASSIGN_OR_RETURN(const Found found, Find(path, /*may_be_directory=*/false));
    if (found.info.is_directory) return InvalidArgument(path, " is a directory, not a file");
    return ReadObject(&client_, &blocks_, found.name, found.info, options_.refuses_replacement);
  }

  absl::StatusOr<std::unique_ptr<WritableFile>> OpenForWriting(const std::string& path,
                                                               WriteMode mode) override {
    if (!IsStoreUrl(path)) return local_.OpenForWriting(path, mode);
    if (mode != WriteMode::kOverwrite) return NotForObjects("append to or lock", path);
    ASSIGN_OR_RETURN(ObjectName name, ObjectName::Parse(path));
    return WriteObject(&client_, std::move(name), [this] {
      const MutexLock lock(mutex_);
      listings_.clear();
    });
  }

  absl::StatusOr<FileInfo> Stat(const std::string& path) override {
    if (!IsStoreUrl(path)) return local_.Stat(path);
    ASSIGN_OR_RETURN(const Found found, Find(path));
    return found.info;
  }

  absl::StatusOr<std::vector<DirectoryEntry>> List(const std::string& directory) override {
    if (!IsStoreUrl(directory)) return local_.List(directory);
    ASSIGN_OR_RETURN(const Found found, Find(directory));
    if (!found.info.is_directory) return InvalidArgument(directory, " is not a directory");
    return found.listing->List(found.name.key);
  }

  absl::StatusOr<bool> IsLocked(const std::string& path) override {
    return IsStoreUrl(path) ? false : local_.IsLocked(path);
  }
  absl::Status CreateDirectories(const std::string& path) override {
    return IsStoreUrl(path) ? absl::OkStatus() : local_.CreateDirectories(path);
  }
  absl::Status Rename(const std::string& from, const std::string& to) override {
    return IsStoreUrl(from) || IsStoreUrl(to) ? NotForObjects("rename", from)
                                              : local_.Rename(from, to);
  }
  absl::Status Remove(const std::string& path) override {
    return IsStoreUrl(path) ? NotForObjects("remove", path) : local_.Remove(path);
  }
  absl::Status Sync(const std::string& path) override {
    return IsStoreUrl(path) ? absl::OkStatus() : local_.Sync(path);
  }
  absl::StatusOr<uint64_t> FreeBytes(const std::string& directory) override {
    return IsStoreUrl(directory) ? UINT64_MAX : local_.FreeBytes(directory);
  }

 private:
  using Listing = std::shared_ptr<const StoreListing>;

  struct CachedListing {
    ObjectName root;
    absl::StatusOr<Listing> listing = nullptr;
    absl::Duration expiry = -absl::InfiniteDuration();
  };

  struct Found {
    ObjectName name;
    Listing listing;
    FileInfo info;
  };

  absl::StatusOr<Found> Find(const std::string& path, bool may_be_directory = true) {
    ASSIGN_OR_RETURN(ObjectName name, ObjectName::Parse(path));
    ASSIGN_OR_RETURN(Listing listing, ListingFor(name, may_be_directory));
    const FileInfo* const info = listing->Find(name.key);
    if (info == nullptr) return absl::NotFoundError("there is no object at or under " + path);
    return Found{std::move(name), std::move(listing), *info};
  }

  // The lock is held throughout, so that threads which want one listing share its requests.
  absl::StatusOr<Listing> ListingFor(const ObjectName& name, bool may_be_directory)
      ABSL_LOCKS_EXCLUDED(mutex_) {
    const std::string url = name.ToString();
    const MutexLock lock(mutex_);
    auto cached = std::ranges::find_if(
        listings_, [&](const auto& entry) { return IsAtOrUnder(url, entry.first); });
    if (cached == listings_.end() && !may_be_directory) {
      ASSIGN_OR_RETURN(StoreListing one,
                       Within("cannot list " + url, StoreListing::FetchOne(client_, name)));
      return std::make_shared<const StoreListing>(std::move(one));
    }
    if (cached == listings_.end()) cached = listings_.emplace(url, CachedListing{name}).first;
    auto& [root, listing, expiry] = cached->second;
    const absl::Duration start = SystemClock().Elapsed();
    if (start < expiry) return listing;

    listing = nullptr;  // Frees the old one first.
    absl::StatusOr<StoreListing> fetched = StoreListing::Fetch(client_, root);
    const absl::Duration now = SystemClock().Elapsed();
    if (!fetched.ok()) {
      expiry = now + kFailureLifetime;
      listing = Within("cannot list " + cached->first, fetched.status());
      return listing;
    }
    expiry = now + std::max(options_.listing_lifetime, kLifetimePerListingTime * (now - start));
    listing = std::make_shared<const StoreListing>(*std::move(fetched));
    return listing;
  }

  const StoreOptions options_;
  FileSystem& local_ = LocalFileSystem();
  StoreClient client_;
  BlockCache blocks_;
  Mutex mutex_;
  // By URL. In that order, a directory comes before those under it.
  std::map<std::string, CachedListing> listings_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<FileSystem> MakeStoreFileSystem(const StoreOptions& options) {
  return std::make_unique<StoreFileSystem>(options);
}

}  // namespace graphtap
