// A run's list of finished segments: a TFRecord file that grows by one record a rotation.
#pragma once

#include <map>
#include <string>

#include "graphtap/base/file_system.h"
#include "graphtap/proto/manifest.pb.h"

namespace graphtap {

inline constexpr absl::string_view kManifestName = "graphtap.manifest";

// By segment name.
using Manifest = std::map<std::string, proto::FinishedSegment>;

struct ManifestPart {
  Manifest segments;
  uint64_t end_offset = 0;  // Where to read on from, once the file has grown.
  bool is_clean = true;     // Nothing was damaged or cut off.
};

// Reads the entries from `offset` on. UNIMPLEMENTED if the format is newer than this code.
absl::StatusOr<ManifestPart> ReadManifest(ReadableFile& file, uint64_t offset = 0);

// The whole manifest of a run. A missing one is empty, and not clean.
absl::StatusOr<ManifestPart> LoadManifest(FileSystem& files, const std::string& directory);

std::string EncodeManifest(const Manifest& segments);

// The bytes to append to a manifest for one more segment.
std::string EncodeManifestEntry(const proto::FinishedSegment& segment);

}  // namespace graphtap
