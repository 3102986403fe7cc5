#pragma once

#include <atomic>
#include <memory>

#include "graphtap/base/file_system.h"

namespace graphtap {

// Returns whether `path` starts with s3:// or gs://.
bool IsStoreUrl(absl::string_view path);

struct StoreOptions {
  // How long a listing is used before it is fetched again. It is always used for at least ten times
  // as long as it took to fetch.
  absl::Duration listing_lifetime = absl::InfiniteDuration();

  // Once this flag is set, requests fail with CANCELLED. It must outlive the file system.
  const std::atomic<bool>* cancelled = nullptr;

  // Normally a file goes on with the bytes of an object that has replaced its own, as suits a log
  // that has grown. With this, the read fails with ABORTED instead.
  bool refuses_replacement = false;
};

// A file system in which s3://BUCKET/KEY and gs://BUCKET/KEY are objects, and other paths are
// local. The AWS_* variables and files say where the store is and who we are: see docs/fleet.md.
//
// The first call for a directory lists all that is under it, and Stat() and List() answer from
// that. To open a file elsewhere lists only that file. A file that is written appears, whole, at
// its Sync(). Objects cannot be appended to, locked, renamed or removed.
//
// libcurl and libcrypto are loaded at the first request. If they are missing, it fails with
// FAILED_PRECONDITION, and local paths still work.
std::unique_ptr<FileSystem> MakeStoreFileSystem(const StoreOptions& options = {});

}  // namespace graphtap
