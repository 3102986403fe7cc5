#include "reader/events/event_decoder.h"

#include <absl/strings/str_cat.h>

#include "base/units.h"
#include "graphtap/proto/event.pb.h"
#include "graphtap/proto/example.pb.h"
#include "proto/frame.h"
#include "proto/segment_name.h"
#include "proto/wire.h"

namespace graphtap {
namespace {

using proto::Event;
using proto::TypedRecord;

class EventDecoder {
 public:
  EventDecoder(SummaryDecoder& summaries, Batch& batch) : summaries_(summaries), batch_(batch) {}

  // Returns false, and adds no value, if the record is not an Event.
  bool Decode(const Record& record) {
    const size_t values_before = batch_.values.size();
    try {
      if (DecodeEvent(record)) return true;
    } catch (const MalformedMessage&) {
      batch_.values.resize(values_before);
    }
    proto::Example example;
    if (IsEventFileName(batch_.file.substr(batch_.file.rfind('/') + 1)) ||
        !ParseMessage(record.payload, example) || !example.has_features()) {
      return false;
    }
    wall_time_ = 0;
    step_ = 0;
    Add(record, Value::Encoding::kExample, record.payload).tag = "example";
    return true;
  }

 private:
  bool DecodeEvent(const Record& record) {
    wall_time_ = 0;
    step_ = 0;
    bool is_event = record.payload.empty();
    int what = 0;
    absl::string_view contents;
    std::optional<absl::string_view> typed;
    for (WireReader event(record.payload); event.Next();) {
      switch (event.key()) {
        case Fixed64Field(Event::kWallTimeFieldNumber):
          wall_time_ = event.GetFixed<double>();
          break;
        case VarintField(Event::kStepFieldNumber):
          step_ = event.GetVarint<int64_t>();
          break;
        case BytesField(Event::kTypedRecordFieldNumber):
          typed = event.GetBytes();
          break;
        case BytesField(Event::kFileVersionFieldNumber):
        case BytesField(Event::kGraphDefFieldNumber):
        case BytesField(Event::kSummaryFieldNumber):
        case BytesField(Event::kLogMessageFieldNumber):
        case BytesField(Event::kSessionLogFieldNumber):
        case BytesField(Event::kTaggedRunMetadataFieldNumber):
        case BytesField(Event::kMetaGraphDefFieldNumber):
          what = event.number();
          contents = event.GetBytes();
          break;
        default:
          event.Skip();
          continue;
      }
      is_event = true;
    }
    const int kind = typed ? DecodeTyped(record, *typed) : 0;
    if (kind == TypedRecord::MIRROR) return true;  // A mirror only repeats other records.
    if (kind == TypedRecord::VALUES) {
      what = Event::kSummaryFieldNumber;
      contents = FindBytes(*typed, TypedRecord::kSummaryFieldNumber);
    }
    if (what == Event::kSummaryFieldNumber) {
      WireReader summary(contents);
      while (summary.Next(BytesField(proto::Summary::kValueFieldNumber))) {
        Value& value = Add(record, Value::Encoding::kSummaryValue, summary.GetBytes());
        value.is_out_of_turn = kind == TypedRecord::VALUES;
        if (kind == TypedRecord::GRAPH_SUMMARY) {
          value.has_graph_step = true;
          value.request_id = FindBytes(*typed, TypedRecord::kRequestIdFieldNumber);
        }
        summaries_.Decode(value);
      }
    } else if (what != 0 && what != Event::kFileVersionFieldNumber) {
      DecodeRare(record, what, contents);
    }
    return is_event;
  }

  // Adds the value of a typed record, if it has one, and returns its TypedRecord::Kind.
  [[gnu::noinline]] int DecodeTyped(const Record& record, absl::string_view encoded) {
    Value& value = Add(record, Value::Encoding::kTypedRecord, encoded);
    int kind = 0;
    for (WireReader typed(encoded); typed.Next();) {
      switch (typed.key()) {
        case VarintField(TypedRecord::kKindFieldNumber):
          kind = typed.GetVarint<int>();
          break;
        case Fixed64Field(TypedRecord::kSequenceFieldNumber):
          value.sequence = typed.GetFixed<uint64_t>();
          break;
        case BytesField(TypedRecord::kNodeFieldNumber):
          value.node = typed.GetBytes();
          break;
        case BytesField(TypedRecord::kStreamFieldNumber):
          value.stream = typed.GetBytes();
          break;
        case BytesField(TypedRecord::kTextFieldNumber):
          value.text = typed.GetBytes();
          break;
        case BytesField(TypedRecord::kRequestIdFieldNumber):
          value.request_id = typed.GetBytes();
          break;
        case VarintField(TypedRecord::kDroppedFieldNumber):
          value.dropped = typed.GetVarint<uint64_t>();
          break;
        case VarintField(TypedRecord::kFormatVersionFieldNumber):
          CheckVersion(record, typed.GetVarint<uint32_t>());
          break;
        default:
          typed.Skip();
      }
    }
    if (!Classify(kind, value)) batch_.values.pop_back();
    return kind;
  }

  // Returns false for a kind that is not a value.
  bool Classify(int kind, Value& value) {
    switch (kind) {
        // clang-format off
      case TypedRecord::PRINT: value.kind = Kind::kPrint; break;
      case TypedRecord::ASSERT: value.kind = Kind::kAssert; break;
      case TypedRecord::NUMERICS: value.kind = Kind::kNumerics; break;
      case TypedRecord::ERROR: value.tag = "error"; return true;
      case TypedRecord::LOSS: value.tag = "dropped"; return true;
      case TypedRecord::BLACK_BOX: value.tag = "black_box"; return true;
      case TypedRecord::NOTE: value.tag = std::exchange(value.stream, {}); return true;
      case TypedRecord::CHANGE: value.kind = Kind::kChange; value.tag = std::exchange(value.stream, {}); return true;
      case TypedRecord::PROFILE: value.kind = Kind::kProfile; value.tag = std::exchange(value.stream, {}); return true;
      case TypedRecord::COMPARISON: value.kind = Kind::kComparison; value.tag = std::exchange(value.stream, {}); return true;
      case TypedRecord::REQUEST: value.kind = Kind::kRequest; value.tag = "request"; return true;
      default: return false;
        // clang-format on
    }
    value.tag = batch_.strings.emplace_front(absl::StrCat(KindName(value.kind), "/", value.node));
    return true;
  }

  void CheckVersion(const Record& record, uint32_t version) {
    if (version <= kSegmentFormatVersion) return;
    batch_.notices.push_back(
        {Notice::Type::kNewerFormat, batch_.file, record.offset, 0,
         absl::StrCat("has format version ", version, ", and this graphtap knows up to ",
                      kSegmentFormatVersion, "; upgrade it to see everything")});
  }

  [[gnu::noinline]] void DecodeRare(const Record& record, int what, absl::string_view contents) {
    Value& value = Add(record, Value::Encoding::kNone, contents);
    value.tag = Event::descriptor()->FindFieldByNumber(what)->name();
    if (what == Event::kGraphDefFieldNumber || what == Event::kMetaGraphDefFieldNumber) {
      value.kind = Kind::kGraph;
      value.encoding = what == Event::kGraphDefFieldNumber ? Value::Encoding::kGraphDef
                                                           : Value::Encoding::kMetaGraphDef;
    } else if (Event::LogMessage log;
               what == Event::kLogMessageFieldNumber && ParseMessage(contents, log)) {
      value.text = batch_.strings.emplace_front(log.message());
    } else if (Event::SessionLog log;
               what == Event::kSessionLogFieldNumber && ParseMessage(contents, log)) {
      constexpr std::array<absl::string_view, 4> kStatuses = {"unspecified", "start", "stop",
                                                              "checkpoint"};
      const absl::string_view status =
          kStatuses[log.status() > 0 && log.status() < 4 ? log.status() : 0];
      const std::string detail = log.checkpoint_path() + log.msg();
      value.text =
          batch_.strings.emplace_front(absl::StrCat(status, detail.empty() ? "" : " ", detail));
    }
  }

  Value& Add(const Record& record, Value::Encoding encoding, absl::string_view encoded) {
    Value& value = batch_.values.emplace_back(blank_);
    value.offset = record.offset;
    value.wall_time = wall_time_;
    value.step = step_;
    value.encoding = encoding;
    value.encoded = encoded;
    value.record = record.payload;
    return value;
  }

  SummaryDecoder& summaries_;
  Batch& batch_;
  const Value blank_;  // Copying it is quicker than the instruction that GCC clears one with.
  double wall_time_ = 0;
  int64_t step_ = 0;
};

Notice DescribeDamage(const Damage& damage, const std::string& file) {
  if (damage.too_large) {
    return {Notice::Type::kTooLarge, file, damage.offset, damage.length,
            absl::StrCat("skipped a record of ", FormatBytes(damage.length), " at offset ",
                         damage.offset, ": the limit is ", FormatBytes(kMaxRecordBytes))};
  }
  return {Notice::Type::kDamage, file, damage.offset, damage.length,
          absl::StrCat("skipped ", damage.length, " damaged bytes at offset ", damage.offset)};
}

// Reports a record that holds no Event. Adjacent records share one notice.
[[gnu::noinline]] void ReportNonEvent(const Record& record, Batch& batch) {
  if (batch.notices.empty() || batch.notices.back().type != Notice::Type::kNotAnEvent ||
      batch.notices.back().offset + batch.notices.back().length != record.offset) {
    batch.notices.push_back({Notice::Type::kNotAnEvent, batch.file, record.offset});
  }
  Notice& notice = batch.notices.back();
  notice.length += record.payload.size() + kFrameOverheadBytes;
  notice.message = absl::StrCat("skipped ", notice.length, " bytes at offset ", notice.offset,
                                ": intact records that hold no Event");
}

}  // namespace

// The attribute makes this one loop, with no calls to read a field.
[[gnu::flatten]] void DecodeRecords(SummaryDecoder& summaries, Batch& batch) {
  if (batch.records.damage)
    batch.notices.push_back(DescribeDamage(*batch.records.damage, batch.file));
  summaries.has_unread_past |= batch.records.damage.has_value();
  EventDecoder decoder(summaries, batch);
  for (const Record& record : batch.records.records) {
    if (!decoder.Decode(record)) ReportNonEvent(record, batch);
  }
}

}  // namespace graphtap
