#include <leveldb/env.h>
#include <leveldb/table_builder.h>

#include "proto/frame.h"
#include "runtime/checkpoint/bundle_reader.h"
#include "runtime/checkpoint/bundle_writer.h"
#include "tests/runtime/run_graph.h"
#include "tests/support/memory_file_system.h"

namespace graphtap {
namespace {

constexpr const char* kPrefix = "/model/ckpt";
constexpr const char* kData = "/model/ckpt.data-00000-of-00001";
constexpr const char* kIndex = "/model/ckpt.index";

std::vector<SavedTensor> Weights(float bias) {
  return {{"bias", Floats({2}, {bias, 2})}, {"words", Tensor::Of<std::string>({2}, {"", "cat"})}};
}

absl::StatusOr<std::string> ShowAll(FileSystem& files) {
  auto reader = BundleReader::Open(files, kPrefix);
  if (!reader.ok()) return reader.status();
  std::string text;
  for (const std::string& name : reader->ListNames()) {
    const auto tensor = reader->Read(name);
    if (!tensor.ok()) return tensor.status();
    absl::StrAppend(&text, name, "=", Show(*tensor), ";");
  }
  return text;
}

constexpr const char* kOld = R"(bias=float[2] [1 2];words=string[2] ["" "cat"];)";
constexpr const char* kNew = R"(bias=float[2] [7 2];words=string[2] ["" "cat"];)";

TEST(CheckpointTest, EqualTensorsShareMemoryAndADamagedTwinIsFound) {
  MemoryFileSystem files;
  const Tensor pair = Floats({2}, {1, 2});
  Must(WriteBundle(
      files, kPrefix,
      std::vector<SavedTensor>{{"a", pair}, {"b", pair}, {"c", pair.Reshaped({1, 2})}}));
  BundleReader reader = Must(BundleReader::Open(files, kPrefix));
  const Tensor first = Must(reader.Read("a"));
  EXPECT_EQ(Must(reader.Read("b")).data(), first.data());
  EXPECT_EQ(Show(Must(reader.Read("c"))), "float[1,2] [[1 2]]");
  std::string damaged = files.Get(kData);
  damaged[9] ^= 1;
  files.Put(kData, damaged);
  EXPECT_THAT(ShowAll(files), FailsWith("tensor 'b': its checksum does not match"));
}

TEST(CheckpointTest, DamageToAnyByteOfTheDataNamesTheFileAndTheTensor) {
  MemoryFileSystem files;
  Must(WriteBundle(files, kPrefix, Weights(1)));
  EXPECT_EQ(Must(ShowAll(files)), kOld);
  const std::string whole = files.Get(kData);
  for (size_t at = 0; at < whole.size(); ++at) {
    const std::string error =
        absl::StrCat("DATA_LOSS: ", kData, ": tensor '", at < 8 ? "bias'" : "words'");
    std::string damaged = whole;
    damaged[at] ^= '\x81';
    files.Put(kData, damaged);
    EXPECT_THAT(ShowAll(files), FailsWith(error));
    files.Put(kData, whole.substr(0, at));
    EXPECT_THAT(ShowAll(files), FailsWith(error));
  }
  Must(files.Remove(kData));
  EXPECT_THAT(ShowAll(files), FailsWith("DATA_LOSS"));
}

TEST(CheckpointTest, DamageToTheIndexIsFoundOrHarmless) {
  MemoryFileSystem files;
  Must(WriteBundle(files, kPrefix, Weights(1)));
  const std::string whole = files.Get(kIndex);
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string damaged = whole;
    damaged[at] ^= '\x81';
    for (const std::string& contents : {damaged, whole.substr(0, at)}) {
      files.Put(kIndex, contents);
      const auto text = ShowAll(files);
      if (text.value_or("") == kOld) continue;
      EXPECT_THAT(text, FailsWith("DATA_LOSS: /model/ckpt.index"));
    }
  }
}

// Some versions of TensorFlow write such an index.
TEST(CheckpointTest, ReadsACompressedIndex) {
  struct Sink final : leveldb::WritableFile {
    leveldb::Status Append(const leveldb::Slice& data) override {
      bytes += data.ToString();
      return {};
    }
    leveldb::Status Close() override { return {}; }
    leveldb::Status Flush() override { return {}; }
    leveldb::Status Sync() override { return {}; }
    std::string bytes;
  } sink;
  const std::string name(1000, 'w');
  MemoryFileSystem files;
  Must(WriteBundle(files, kPrefix, {{{name, Ints({}, {3})}}}));
  proto::BundleHeader header;
  header.set_num_shards(1);
  leveldb::TableBuilder table(leveldb::Options(), &sink);
  table.Add("", header.SerializeAsString());
  table.Add(name, Must(ReadBundleIndex(files, kPrefix)).entries[name].SerializeAsString());
  ASSERT_TRUE(table.Finish().ok());
  ASSERT_LT(sink.bytes.size(), name.size());
  files.Put(kIndex, sink.bytes);
  EXPECT_EQ(Must(ShowAll(files)), name + "=int32[] 3;");
}

TEST(CheckpointTest, ARowCannotReachPastItsBlock) {
  MemoryFileSystem files;
  Must(WriteBundle(files, kPrefix, Weights(1)));
  std::string index = files.Get(kIndex);
  const auto checksum = [&](size_t size) { return MaskCrc(Crc32c({index.data(), size})); };
  size_t size = 0;
  while (checksum(size) != Load<uint32_t>(&index.at(size))) ++size;
  index.replace(1, 6, "\xff\xff\xff\xff\x0f\x01");  // Two lengths whose sum wraps around to 0.
  const uint32_t forged = checksum(size);
  std::memcpy(&index[size], &forged, sizeof(forged));
  files.Put(kIndex, index);
  EXPECT_THAT(ShowAll(files), FailsWith("a block is damaged"));
}

// Saves `Weights(bias)` in that many parts, and returns what merges them. With no parts, it
// returns a plain save.
std::function<absl::Status()> PrepareChange(FileSystem& files, float bias, size_t part_count) {
  if (part_count == 0) return [&files, bias] { return WriteBundle(files, kPrefix, Weights(bias)); };
  const std::vector<SavedTensor> all = Weights(bias);
  std::vector<std::string> parts;
  for (size_t k = 0; k < part_count; ++k) {
    Must(WriteBundle(files, parts.emplace_back(absl::StrCat("/model/temp/part", k)),
                     part_count == 1 ? std::span(all) : std::span(all).subspan(k, 1)));
  }
  return [&files, parts] { return MergeBundles(files, parts, kPrefix); };
}

void ExpectAfterAnyPowerCut(const MemoryFileSystem& files,
                            const testing::Matcher<std::string>& matcher) {
  for (uint64_t seed = 0; seed < 4; ++seed) {
    MemoryFileSystem after;
    files.CutPower(after, seed);
    EXPECT_THAT(ShowAll(after).value_or("damaged"), matcher) << "power cut with seed " << seed;
  }
}

std::vector<std::string> ListCheckpointFiles(FileSystem& files) {
  std::vector<std::string> names;
  for (const DirectoryEntry& entry : Must(files.List("/model"))) {
    if (!entry.is_directory) names.push_back(entry.name);
  }
  std::ranges::sort(names);
  return names;
}

TEST(CheckpointTest, ASaveOrAMergeThatFailsAtAnyCallLeavesTheOldTensorsOrTheNew) {
  const auto either = testing::AnyOf(kOld, kNew);
  for (const auto& [old_parts, new_parts] :
       {std::pair(0, 0), {1, 1}, {2, 2}, {2, 0}, {2, 1}, {0, 2}}) {
    for (const bool fails_for_good : {false, true}) {
      for (int failing = 0, calls = 1; failing < calls; ++failing) {
        SCOPED_TRACE(absl::StrCat(old_parts, " parts and then ", new_parts, ", call ", failing,
                                  fails_for_good ? " and all after it" : ""));
        MemoryFileSystem files;
        Must(PrepareChange(files, 1, old_parts)());
        const auto change = PrepareChange(files, 7, new_parts);
        calls = 0;
        files.SetHook([&](MemoryFileSystem::Call&) {
          ExpectAfterAnyPowerCut(files, either);
          const int call = calls++;
          return call == failing || (fails_for_good && call > failing)
                     ? absl::UnavailableError("stopped")
                     : absl::OkStatus();
        });
        const bool is_changed = change().ok();
        EXPECT_THAT(ShowAll(files).value_or("damaged"), either);
        if (is_changed) ExpectAfterAnyPowerCut(files, kNew);

        // The next one starts from whatever that left.
        files.SetHook([&](MemoryFileSystem::Call&) {
          EXPECT_THAT(ShowAll(files).value_or("damaged"), either);
          ExpectAfterAnyPowerCut(files, either);
          return absl::OkStatus();
        });
        Must(PrepareChange(files, 7, new_parts)());
        ExpectAfterAnyPowerCut(files, kNew);
      }
    }
  }
}

TEST(CheckpointTest, AReplacedCheckpointHasTheUsualNamesAndNoOtherFiles) {
  MemoryFileSystem files;
  for (const size_t parts : {2, 2}) Must(PrepareChange(files, 1, parts)());
  EXPECT_THAT(ListCheckpointFiles(files),
              ElementsAre("ckpt.data-00000-of-00002", "ckpt.data-00001-of-00002", "ckpt.index"));
  for (const size_t parts : {1, 0}) Must(PrepareChange(files, 7, parts)());
  EXPECT_THAT(ListCheckpointFiles(files), ElementsAre("ckpt.data-00000-of-00001", "ckpt.index"));
  EXPECT_EQ(Must(ShowAll(files)), kNew);
}

TEST(CheckpointTest, AMergeMayHaveItsDestinationAmongItsSources) {
  MemoryFileSystem files;
  Must(WriteBundle(files, kPrefix, Weights(1)));
  Must(WriteBundle(files, "/model/more", {{{"z", Ints({}, {3})}}}));
  const std::string merged = absl::StrCat(kOld, "z=int32[] 3;");
  files.SetHook([&](MemoryFileSystem::Call&) {
    EXPECT_THAT(ShowAll(files).value_or("damaged"), testing::AnyOf(kOld, merged));
    return absl::OkStatus();
  });
  Must(MergeBundles(files, std::vector<std::string>{"/model/more", kPrefix}, kPrefix));
  EXPECT_EQ(Must(ShowAll(files)), merged);
}

TEST(CheckpointTest, ReadsAnySliceOfAVariableThatIsSpreadOverShards) {
  MemoryFileSystem files;
  const std::vector<std::string> parts = {"/model/a", "/model/b"};
  Must(WriteBundle(files, parts[0],
                   {{{"w", Ints({1, 2}, {1, 2}), Must(Slice::Parse("3 2 0,1:-"))}}}));
  EXPECT_THAT(Must(BundleReader::Open(files, parts[0])).Read("w"), FailsWith("leave a gap"));
  Must(WriteBundle(files, parts[1],
                   {{{"w", Ints({2, 2}, {3, 4, 5, 6}), Must(Slice::Parse("3 2 1,2:-"))}}}));
  Must(MergeBundles(files, parts, kPrefix));
  BundleReader reader = Must(BundleReader::Open(files, kPrefix));
  EXPECT_THAT(reader.ListNames(), ElementsAre("w"));
  EXPECT_EQ(Show(Must(reader.Read("w", Must(Slice::Parse("3 2 -:1,1"))))),
            Show(Ints({3, 1}, {2, 4, 6})));
  EXPECT_THAT(reader.Read("v"), FailsWith("NOT_FOUND: Key v not found"));
  EXPECT_THAT(Slice::Parse("3 2 2,2:-"), FailsWith("does not fit"));
}

TEST(CheckpointTest, ASliceHasTensorFlowsKey) {
  using std::string_literals::operator""s;
  EXPECT_EQ(Must(Slice::Parse("200 2 100,3:-")).Key("w"), "\0w\0\1\1\2\xc0\x64\x83\x80\x7f"s);
}

}  // namespace
}  // namespace graphtap
