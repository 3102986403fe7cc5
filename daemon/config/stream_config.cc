#include "daemon/config/stream_config.h"

#include <array>

#include <absl/strings/str_join.h>

#include "base/status.h"
#include "program/config_table.h"

namespace graphtap {
namespace {

using ColumnKind = ColumnConfig::Kind;

constexpr int64_t kMaxBatchSize = 1 << 20;
constexpr int64_t kMaxPrefetch = 1024;
constexpr int64_t kMaxBuckets = int64_t{1} << 40;
constexpr size_t kMaxColumns = 4096;

// In the order of the enum. The key that a column has says which kind it is.
constexpr std::array<absl::string_view, 7> kKindKeys = {
    "numeric", "normalize", "bucketize", "vocabulary", "hash", "cross", "one_hot"};

void ReadNumberSettings(ConfigTable& table, ColumnConfig& column) {
  if (const std::optional<double> number = table.Number("default"))
    column.fallback = Tensor::Scalar(*number);
  if (column.kind == ColumnKind::kNumeric && table.Has("shape")) {
    const std::vector<int64_t> sizes = table.Integers("shape");
    column.shape.emplace(sizes.begin(), sizes.end());
    const int64_t count = CountElements(*column.shape).value_or(0);
    if (count == 0 || count > INT32_MAX)
      table.Reject("shape", absl::StrCat("must have from 1 to ", INT32_MAX, " elements"));
  }
  if (column.kind == ColumnKind::kNormalized) {
    table.Require("mean");
    table.Require("stddev");
    column.mean = table.Number("mean").value_or(0);
    column.stddev = table.Number("stddev").value_or(1);
    if (column.stddev <= 0) table.Reject("stddev", "must be more than zero");
  }
  if (column.kind == ColumnKind::kBucketized) {
    column.boundaries = table.Numbers("boundaries");
    if (column.boundaries.empty() ||
        std::ranges::adjacent_find(column.boundaries, std::greater_equal()) !=
            column.boundaries.end()) {
      table.Reject("boundaries", "must be a list of rising numbers");
    }
  }
}

void ReadCategorySettings(ConfigTable& table, ColumnConfig& column) {
  if (const std::vector<std::string> words = table.Words("default"); !words.empty())
    column.fallback = Tensor::Scalar(words[0]);
  if (column.kind != ColumnKind::kVocabulary) {
    table.Require("buckets");
    column.buckets = table.Count("buckets", kMaxBuckets).value_or(1);
    return;
  }
  column.vocabulary = table.Words("values");
  if (const auto file = table.String("file")) column.vocabulary_file = table.Resolve(*file);
  if (column.vocabulary.empty() == column.vocabulary_file.empty())
    table.Reject("values", "a vocabulary needs either `values` or a `file`");
  column.buckets = table.Count("oov_buckets", kMaxBuckets).value_or(0);
}

absl::StatusOr<ColumnConfig> ReadColumn(ConfigTable table, absl::string_view name) {
  const auto* const key = std::ranges::find_if(kKindKeys, [&](auto key) { return table.Has(key); });
  if (key == kKindKeys.end()) {
    return InvalidArgument(table.Where(), ": job.features.", name,
                           ": must be a table with one of the keys ",
                           absl::StrJoin(kKindKeys, ", "));
  }
  ColumnConfig column{.name = std::string(name),
                      .kind = static_cast<ColumnKind>(key - kKindKeys.begin()),
                      .inputs = table.Strings(*key)};
  if (column.kind == ColumnKind::kCrossed ? column.inputs.size() < 2 : column.inputs.size() != 1)
    table.Reject(
        *key, column.kind == ColumnKind::kCrossed ? "needs two or more names" : "needs one name");
  if (column.kind <= ColumnKind::kBucketized) {
    ReadNumberSettings(table, column);
  } else if (column.kind != ColumnKind::kOneHot) {
    ReadCategorySettings(table, column);
  }
  RETURN_IF_ERROR(table.Finish());
  return column;
}

std::optional<char> ReadMark(ConfigTable& table, absl::string_view key, absl::string_view marks) {
  const std::optional<std::string> text = table.String(key);
  if (!text) return std::nullopt;
  if (text->size() != 1 || marks.find((*text)[0]) == absl::string_view::npos)
    table.Reject(key, absl::StrCat("must be one of the characters '", marks, "'"));
  return (*text)[0];
}

void ReadSource(ConfigTable& table, InfeedConfig& infeed) {
  infeed.directory = table.Resolve(".");
  for (const std::string& pattern : table.Strings("files"))
    infeed.files.push_back(table.ResolvePattern(pattern));
  for (const auto& [field, path] : table.StringMap("arrays"))
    infeed.arrays.emplace_back(field, table.Resolve(path));
  if (const auto format = table.Choice("format", {"tfrecord", "csv", "npy"}))
    infeed.format = static_cast<InfeedConfig::Format>(*format);
  infeed.csv = {ReadMark(table, "separator", ",;\t|: "), ReadMark(table, "decimal_mark", ".,")};
  infeed.follow = table.Bool("follow").value_or(false);
  if (table.IsText("epochs")) {
    if (table.Choice("epochs", {"forever"})) infeed.epochs = INT64_MAX;
  } else {
    infeed.epochs = table.Count("epochs").value_or(1);
  }
  if (!infeed.files.empty() && !infeed.arrays.empty())
    table.Reject("arrays", "cannot go with `files`");
  if (infeed.follow && (infeed.epochs > 1 || infeed.files.empty()))
    table.Reject("follow", "needs `files`, and reads them once");
}

}  // namespace

absl::StatusOr<std::optional<InfeedConfig>> ReadInfeed(ConfigTable& job) {
  ConfigTable table = job.Table("infeed");
  ConfigTable features = job.Table("features");
  if (!job.Has("infeed")) {
    if (job.Has("features")) job.Reject("features", "needs a [job.infeed]");
    return std::nullopt;
  }
  InfeedConfig infeed;
  ReadSource(table, infeed);
  infeed.batch_size = table.Count("batch_size", kMaxBatchSize).value_or(infeed.batch_size);
  infeed.drop_remainder = table.Bool("drop_remainder").value_or(false);
  infeed.skip_bad_rows = table.Choice("bad_rows", {"fail", "skip"}) == 1;
  infeed.prefetch = table.Count("prefetch", kMaxPrefetch).value_or(infeed.prefetch);
  infeed.delay = table.Duration("delay").value_or(infeed.delay);
  infeed.enqueue = table.Strings("enqueue");

  ConfigTable feeds = table.Table("feeds");
  for (const absl::string_view tensor : feeds.Keys()) {
    infeed.feeds.push_back({std::string(tensor), feeds.Strings(tensor)});
    if (infeed.feeds.back().columns.empty()) feeds.Reject(tensor, "needs a feature");
  }
  if (!infeed.has_data() && (infeed.enqueue.empty() || !infeed.feeds.empty()))
    table.Reject("files", "is missing");
  if (infeed.has_data() && infeed.feeds.empty())
    table.Reject("feeds", R"(must say where the data goes, as in { "x:0" = ["age", "height"] })");
  RETURN_IF_ERROR(table.Finish());
  RETURN_IF_ERROR(feeds.Finish());

  if (features.Keys().size() > kMaxColumns)
    job.Reject("features", absl::StrCat("there can be at most ", kMaxColumns));
  for (const absl::string_view name : features.Keys()) {
    const ConfigTable column = features.Table(name);
    RETURN_IF_ERROR(features.status());
    ASSIGN_OR_RETURN(infeed.columns.emplace_back(), ReadColumn(column, name));
  }
  return infeed;
}

absl::StatusOr<std::optional<OutfeedConfig>> ReadOutfeed(ConfigTable& job) {
  ConfigTable table = job.Table("outfeed");
  if (!job.Has("outfeed")) return std::nullopt;
  OutfeedConfig outfeed{.delay = table.Duration("delay").value_or(absl::ZeroDuration()),
                        .dequeue = table.Strings("dequeue")};
  RETURN_IF_ERROR(table.Finish());
  return outfeed;
}

}  // namespace graphtap
