#include "graphtap/proto/example.pb.h"
#include "graphtap/proto/profile.pb.h"
#include "proto/wire.h"
#include "recorder/profiles/tensor_sample.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

constexpr size_t kMaxProfiledFeatures = 1024;
constexpr size_t kMaxFeatureNameBytes = 200;
constexpr int kMaxValuesOfAFeature = 64;

// Visits a long list at even steps, each value with the weight of those that it stands for.
void ForSomeOf(const auto& list, double weight, const auto& visit) {
  const int count = std::min(list.size(), kMaxValuesOfAFeature);
  for (int i = 0; i < count; ++i)
    visit(list[static_cast<int>(int64_t{i} * list.size() / count)], weight * list.size() / count);
}

}  // namespace

ColumnSketch* TensorSketch::FindColumn(const ColumnName& name, int64_t& columns_left) {
  if (const auto found = columns_.find(name); found != columns_.end()) return &found->second;
  const bool is_pooled = std::holds_alternative<std::monostate>(name);
  if (!is_pooled && (columns_left <= 0 || columns_.size() >= kMaxProfiledFeatures)) return nullptr;
  --columns_left;
  return &columns_[name];
}

bool TensorSketch::AddExample(const std::string& serialized, double weight, bool keeps_words,
                              int64_t& columns_left) {
  proto::Example example;
  if (!serialized.starts_with('\n') || !ParseMessage(serialized, example) ||
      !example.has_features())
    return false;
  examples_ += weight;
  for (const auto& entry : example.features().feature()) {
    const proto::Example::Feature& feature = entry.value();
    const int count = feature.float_list().value_size() + feature.int64_list().value_size() +
                      feature.bytes_list().value_size();
    ColumnSketch* const column = count > 0 && entry.key().size() <= kMaxFeatureNameBytes
                                     ? FindColumn(entry.key(), columns_left)
                                     : nullptr;
    if (column == nullptr) continue;
    column->SetStep(steps_);
    column->examples += weight;
    ForSomeOf(feature.float_list().value(), weight,
              [&](float number, double part) { column->AddNumber(number, part); });
    ForSomeOf(feature.int64_list().value(), weight, [&](int64_t number, double part) {
      column->AddInteger(static_cast<double>(number), number, part);
    });
    ForSomeOf(feature.bytes_list().value(), weight, [&](const std::string& word, double part) {
      column->AddWord(word, part, keeps_words);
    });
  }
  return true;
}

void TensorSketch::AddSample(const TensorSample& sample, bool keeps_words, int64_t& columns_left) {
  ++steps_;
  if (!width_) width_ = sample.width <= columns_left ? sample.width : 0;
  if (*width_ != sample.width && *width_ != 0) {
    // The last axis is a length, such as a sentence's, and its places mean nothing.
    width_ = 0;
    columns_left += static_cast<int64_t>(std::erase_if(
        columns_, [](const auto& entry) { return std::holds_alternative<int>(entry.first); }));
  }
  const size_t step = std::max<int64_t>(*width_, 1);
  Dispatch(
      kRealTypes + kBoolType + kStringType, StorageType(sample.values.dtype()), [&]<typename T>() {
        const std::span<const T> values = sample.values.values<T>();
        for (size_t place = 0; place < step; ++place) {
          const ColumnName name = *width_ > 0 ? ColumnName(static_cast<int>(place)) : ColumnName();
          ColumnSketch* column = nullptr;
          for (size_t i = place; i < values.size(); i += step) {
            if constexpr (std::is_same_v<T, std::string>) {
              if (AddExample(values[i], sample.weight, keeps_words, columns_left)) continue;
            }
            if (column == nullptr) column = FindColumn(name, columns_left);
            if (column == nullptr) break;
            column->SetStep(steps_);
            if constexpr (std::is_same_v<T, std::string>) {
              column->AddWord(values[i], sample.weight, keeps_words);
            } else if constexpr (std::is_integral_v<T>) {
              column->AddInteger(static_cast<double>(values[i]), static_cast<uint64_t>(values[i]),
                                 sample.weight);
            } else {
              column->AddNumber(Widen(values[i]), sample.weight);
            }
          }
        }
      });
}

void TensorSketch::Add(const TensorSampler::Taken& taken, bool keeps_words, int64_t& columns_left) {
  rows_ += taken.rows;
  for (const TensorSample& sample : taken.samples) AddSample(sample, keeps_words, columns_left);
}

void TensorSketch::Store(proto::TensorProfile& stored, int64_t& columns_left) {
  stored.set_rows(rows_);
  if (rows_ < kMinProfiledRows) return;
  stored.set_examples(examples_);
  for (auto& [name, column] : columns_) {
    // A feature's name comes from the caller too.
    if (column.samples >= kMinProfiledGroup) column.Store(name, *stored.add_columns());
  }
  columns_left += std::ssize(columns_);
  columns_.clear();
  width_.reset();
  rows_ = 0;
  examples_ = 0;
}

}  // namespace graphtap
