#include "tests/reader/random_log.h"

#include <cmath>

#include <absl/strings/str_cat.h>

#include "graphtap/writer/run_writer.h"
#include "proto/frame.h"

namespace graphtap {
namespace {

constexpr double kFirstWallTime = 1.7e9;

}  // namespace

RandomLog::RandomLog(MemoryFileSystem& files, uint32_t seed)
    : random_(seed), has_uuids_(seed % 2 == 0) {
  WriteServed(files);
  WriteTrained(files);
}

std::string RandomLog::RandomHex(size_t digits) {
  return absl::StrCat(absl::Hex(random_(), absl::kZeroPad16),
                      absl::Hex(random_(), absl::kZeroPad16))
      .substr(0, digits);
}

// Now and then the clock has stepped back.
proto::Event RandomLog::MakeEvent(int64_t step) {
  proto::Event event;
  event.set_step(step);
  const uint64_t back = Below(500) == 0 ? Below(300) : 0;
  event.set_wall_time(kFirstWallTime + static_cast<double>(step) - static_cast<double>(back));
  return event;
}

void RandomLog::AddScalar(const std::string& tag, proto::Event& event) {
  proto::Summary::Value& value = *event.mutable_summary()->add_value();
  value.set_tag(tag);
  // Sums of whole numbers do not depend on their order.
  value.set_simple_value(Below(1500) == 0 ? NAN : static_cast<float>(Below(1000)));
}

proto::Event RandomLog::MakeRequest(int64_t step) {
  ids_.push_back(has_uuids_ ? absl::StrCat(RandomHex(8), "-", RandomHex(4), "-", RandomHex(20))
                            : absl::StrCat("5f1d3c0a9b7e2468-", step + 1));
  proto::Event event = MakeEvent(step);
  proto::TypedRecord& record = *event.mutable_typed_record();
  record.set_kind(proto::TypedRecord::REQUEST);
  record.set_request_id(ids_.back());
  proto::Request& request = *record.mutable_request();
  const bool has_failed = Below(700) == 0;
  request.set_http_status(has_failed ? 400 : 200);
  request.set_code(has_failed ? 3 : 0);
  request.set_outcome(has_failed ? 3 : static_cast<int>(Below(900) == 0));
  request.set_version(1 + step / 2000);
  request.set_run_nanoseconds(Below(800) == 0 ? 2'000'000'000 : 1'000'000);
  request.set_signature("serving_default");
  if (has_failed) record.set_text("it broke");
  if (Below(3) == 0) {
    trace_ids_.push_back(RandomHex(32));
    proto::RequestContext& context = *record.add_contexts();
    context.set_traceparent(absl::StrCat("00-", trace_ids_.back(), "-00f067aa0ba902b7-01"));
    proto::RequestContext::Header& header = *context.add_headers();
    header.set_name("x-customer");
    header.set_value(absl::StrCat("customer ", Below(400)));
  }
  return event;
}

// Returns another record of the request's step.
proto::Event RandomLog::MakeCompanion(const proto::Event& request) {
  proto::Event event = MakeEvent(request.step());
  const uint64_t choice = Below(300);
  if (choice >= 100) {
    AddScalar("score", event);
    return event;
  }
  proto::TypedRecord& record = *event.mutable_typed_record();
  record.set_text(absl::StrCat("text ", Below(50)));
  if (choice == 0) {
    record.set_kind(proto::TypedRecord::LOSS);
    record.set_dropped(7);
  } else if (choice == 1) {
    record.set_kind(proto::TypedRecord::CHANGE);
    record.set_stream("reload");
  } else {
    record.set_kind(choice == 2 ? proto::TypedRecord::ASSERT : proto::TypedRecord::PRINT);
    record.set_node(absl::StrCat("node", Below(3)));
    record.set_request_id(request.typed_record().request_id());
    *record.mutable_contexts() = request.typed_record().contexts();
    if (Below(10) == 0)
      record.add_batch(ids_[ids_.size() - 1 - Below(std::min<size_t>(ids_.size(), 9))]);
  }
  return event;
}

void RandomLog::WriteServed(MemoryFileSystem& files) {
  const auto run = Must(RunWriter::Open("logs/served", {.durability = Durability::kBuffered,
                                                        .max_segment_bytes = 250'000,
                                                        .write_timeout = absl::Minutes(1),
                                                        .files = &files,
                                                        .clock = &files.clock}));
  for (int64_t step = 0; step < kSteps; ++step) {
    const proto::Event request = MakeRequest(step);
    Must(run->Append(MakeCompanion(request).SerializeAsString()));
    Must(run->Append(request.SerializeAsString()));
  }
  Must(run->Close());
}

// As in TensorFlow, only the first value of "notes" says that it is text. The second file starts
// again from an earlier step, and ends in the middle of a record.
void RandomLog::WriteTrained(MemoryFileSystem& files) {
  for (const int64_t first : {int64_t{0}, kSteps / 3}) {
    std::string bytes;
    for (int64_t step = first; step < first + 2 * kSteps / 3; ++step) {
      proto::Event event = MakeEvent(step);
      AddScalar("loss", event);
      if (Below(200) == 0) AddScalar("rare", event);
      if (step % 400 == 0) {
        proto::Summary::Value& notes = *event.mutable_summary()->add_value();
        notes.set_tag("notes");
        if (step == 0) notes.mutable_metadata()->mutable_plugin_data()->set_plugin_name("text");
        notes.mutable_tensor()->set_dtype(proto::DT_STRING);
        notes.mutable_tensor()->add_string_val("text 7");
      }
      bytes += Frame(event.SerializeAsString());
    }
    if (first > 0) bytes.resize(bytes.size() - 5);
    files.Put(absl::StrCat("logs/trained/events.out.tfevents.", first > 0 ? 2 : 1), bytes);
  }
}

void RandomLog::NameRequests(Filter& filter) {
  const std::string& id = ids_[Below(ids_.size())];
  switch (Below(5)) {
    case 0:
      filter.requests = {id, ids_[Below(ids_.size())], "absent"};
      break;
    case 1:
      filter.requests = {id.substr(0, id.size() - Below(3))};
      break;
    case 2:
      filter.request_prefixes = {id.substr(0, has_uuids_ ? 2 + Below(12) : 19 + Below(2))};
      break;
    case 3:
      filter.trace_ids = {trace_ids_[Below(trace_ids_.size())]};
      break;
    default:
      filter.headers = {{"x-customer", {absl::StrCat("customer ", Below(400))}}};
  }
}

Filter RandomLog::PickFilter() {
  const auto one_in = [&](uint64_t count) { return Below(count) == 0; };
  const std::vector<std::string> tags = {"rare", "notes", "print/*", "s*", "dropped", "reload"};
  Filter filter;
  if (one_in(3)) NameRequests(filter);
  if (one_in(6)) filter.tags = {tags[Below(tags.size())]};
  if (one_in(6)) filter.kinds = {static_cast<Kind>(Below(KindNames().size())), Kind::kAssert};
  if (one_in(6)) {
    filter.min_step = static_cast<int64_t>(Below(kSteps));
    filter.max_step = filter.min_step + static_cast<int64_t>(Below(kSteps / 2));
  }
  if (one_in(8)) filter.min_wall_time = kFirstWallTime + static_cast<double>(Below(kSteps));
  if (one_in(8)) filter.max_wall_time = kFirstWallTime + static_cast<double>(Below(kSteps));
  if (one_in(12)) filter.grep = "text 7$";
  if (one_in(12)) filter.nodes = {"node1"};
  if (one_in(12)) filter.statuses = {{.min_http_status = 400, .max_http_status = 499}};
  if (one_in(12)) filter.versions = {static_cast<int64_t>(Below(4))};
  if (one_in(12)) filter.slower_than_seconds = 1;
  filter.only_failures = one_in(8);
  return filter;
}

}  // namespace graphtap
