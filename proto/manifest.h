// A run's list of finished segments: a TFRecord file that grows by one record a rotation.
#pragma once

#include <map>
#include <string>

#include "graphtap/base/file_system.h"
#include "graphtap/proto/manifest.pb.h"

namespace graphtap {

inline constexpr absl::string_view kManifestName = "graphtap.manifest";

// An object cannot be appended to, so in a store the manifest is kept short, and its oldest entries
// move to files that never change. Each such file is named after the first segment that it lists.
std::string OlderManifestName(absl::string_view first_segment);
bool IsOlderManifestName(absl::string_view name);

// A manifest's entries, by segment name.
using Manifest = std::map<std::string, proto::FinishedSegment>;

// What one read of a manifest found.
struct ManifestPart {
  Manifest segments;
  uint64_t end_offset = 0;  // Where to read on from, once the file has grown.
  bool is_clean = true;     // Nothing was damaged or cut off.
};

// Reads the entries from `offset` on. Returns UNIMPLEMENTED if the format is newer than this code.
absl::StatusOr<ManifestPart> ReadManifest(ReadableFile& file, uint64_t offset = 0);

// Reads the whole manifest of a run. If there is none, the result is empty and not clean.
absl::StatusOr<ManifestPart> LoadManifest(FileSystem& files, const std::string& directory,
                                          absl::string_view name = kManifestName);

// Returns the contents of a manifest file that lists `segments`.
std::string EncodeManifest(const Manifest& segments);

// Returns the bytes to append to a manifest for one more segment.
std::string EncodeManifestEntry(const proto::FinishedSegment& segment);

}  // namespace graphtap
