#include "reader/index/traffic_query.h"

#include "base/status.h"
#include "graphtap/reader/contents.h"
#include "graphtap/reader/matcher.h"
#include "proto/sketches/quantile_sketch.h"
#include "reader/index/block_reader.h"

namespace graphtap {
namespace {

constexpr absl::Duration kMaxTrafficTime = absl::Seconds(1);
constexpr size_t kMaxTrafficVersions = 256;

class PreparedTraffic final : public PreparedQuery<Traffic> {
 public:
  PreparedTraffic(const IndexData& index, TrafficQuery query)
      : width_(std::max<int64_t>(query.bucket_micros, 1)),
        range_{StartOf(query.micros.first), StartOf(query.micros.last) + width_ - 1} {
    const Matcher names = Matcher::Create({.runs = std::move(query.runs)}).value();
    for (const auto& [name, run] : index.runs) {
      if (!names.WantsRun(name)) continue;
      for (const Block& block : run.blocks) {
        if ((block.contents & BitOfKind(Kind::kRequest)) != 0 &&
            block.extent.micros.Overlaps(range_))
          blocks_.emplace_back(name.substr(name.rfind('/') + 1), block);
      }
    }
  }

  absl::StatusOr<Traffic> Run(const std::string& path, FileSystem& files) override {
    if (range_.first < 0 || (range_.last - range_.first) / width_ >= kMaxTrafficBuckets)
      return InvalidArgument("the range must be after 1970, and at most ", kMaxTrafficBuckets,
                             " buckets long");
    std::ranges::stable_sort(blocks_, std::greater(),
                             [](const auto& entry) { return entry.second.extent.micros.last; });
    const absl::Duration deadline = SystemClock().Elapsed() + kMaxTrafficTime;
    BlockReader reader(path, files);
    for (const auto& entry : blocks_) {
      // No block that is still to be read has a request after this one's last.
      const int64_t whole_from = StartOf(entry.second.extent.micros.last) + width_;
      RETURN_IF_ERROR(CloseBucketsFrom(whole_from));
      if (!traffic_.versions.empty() && SystemClock().Elapsed() > deadline) {
        traffic_.unread_before_micros = whole_from;
        return std::move(traffic_);
      }
      RETURN_IF_ERROR(reader.Read(entry.second, [&](const std::vector<Value>& values) {
        for (const Value& value : values) Add(entry.first, value);
      }));
    }
    RETURN_IF_ERROR(CloseBucketsFrom(INT64_MIN));
    return std::move(traffic_);
  }

 private:
  struct OpenBucket {
    Traffic::Bucket counts;
    QuantileSketch seconds;
  };

  int64_t StartOf(int64_t micros) const { return micros - micros % width_; }

  void Add(absl::string_view job, const Value& value) {
    const int64_t micros = ToMicros(value.wall_time);
    if (value.kind != Kind::kRequest || !range_.Contains(micros)) return;
    const std::optional<RequestOutcome> request = DecodeRequestOutcome(value);
    if (!request) return;
    OpenBucket& bucket = open_[{StartOf(micros), job, request->version}];
    ++bucket.counts.requests;
    if (IsFailure(value)) ++bucket.counts.failures;
    if (std::isfinite(request->seconds())) bucket.seconds.Add({request->seconds(), 1, 1});
  }

  absl::Status CloseBucketsFrom(int64_t micros) {
    while (!open_.empty() && std::get<0>(open_.begin()->first) >= micros) {
      auto closed = open_.extract(open_.begin());
      const auto& [start, job, version] = closed.key();
      Traffic::Bucket& bucket =
          traffic_.versions[{std::string(job), version}].emplace_back(closed.mapped().counts);
      bucket.start_micros = start;
      bucket.seconds = closed.mapped().seconds.Quantiles(std::array{0.5, 0.9, 0.99});
    }
    if (traffic_.versions.size() <= kMaxTrafficVersions) return absl::OkStatus();
    return InvalidArgument("over ", kMaxTrafficVersions,
                           " versions answered in that time; choose a shorter one, or some runs");
  }

  const int64_t width_;
  const AxisRange range_;
  std::vector<std::pair<std::string, Block>> blocks_;  // Each with its job.
  std::map<std::tuple<int64_t, absl::string_view, std::optional<int64_t>>, OpenBucket,
           std::greater<>>
      open_;
  Traffic traffic_;
};

}  // namespace

std::unique_ptr<PreparedQuery<Traffic>> PrepareTrafficQuery(const IndexData& index,
                                                            TrafficQuery query) {
  return std::make_unique<PreparedTraffic>(index, std::move(query));
}

}  // namespace graphtap
