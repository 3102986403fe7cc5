#include "daemon/data/feature_columns.h"

#include <map>

#include <absl/strings/str_join.h>

#include "base/status.h"
#include "daemon/data/transforms.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/state/vocabulary.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

using Kind = ColumnConfig::Kind;
using Inputs = std::span<const Tensor>;

constexpr int64_t kMaxOneHotDepth = 1 << 20;
constexpr size_t kMaxColumnDepth = 64;

absl::StatusOr<std::shared_ptr<const Vocabulary>> LoadVocabulary(const ColumnConfig& column) {
  std::vector<std::string> words = column.vocabulary;
  if (!column.vocabulary_file.empty()) {
    ASSIGN_OR_RETURN(words, ReadFeatureVocabulary(column.vocabulary_file));
  }
  auto vocabulary = std::make_shared<Vocabulary>();
  for (const std::string& word : words) {
    if (!vocabulary->emplace(word, vocabulary->size()).second)
      return InvalidArgument("the vocabulary has '", word, "' twice");
  }
  return vocabulary;
}

DType FieldTypeFor(DType feed) {
  if (feed == DType::kString) return feed;
  return IsOneOf(kFloatTypes, feed) ? DType::kDouble : DType::kInt64;
}

// A number that an integer feed cannot hold must not wrap round, or lose its fraction, unseen.
absl::StatusOr<Tensor> CastExactly(const Tensor& tensor, DType dtype) {
  ASSIGN_OR_RETURN(Tensor cast, CastTo(tensor, dtype));
  if (FieldTypeFor(dtype) != DType::kInt64 || tensor.dtype() == dtype) return cast;
  ASSIGN_OR_RETURN(const Tensor before, CastTo(tensor, DType::kDouble));
  ASSIGN_OR_RETURN(const Tensor after, CastTo(cast, DType::kDouble));
  const auto [was, is] = std::ranges::mismatch(before.values<double>(), after.values<double>());
  if (was == before.values<double>().end()) return cast;
  return InvalidArgument(*was, " does not fit the graph's ", DTypeName(dtype));
}

absl::StatusOr<Tensor> MakeFeed(std::vector<Tensor> parts, const Port& port) {
  for (Tensor& part : parts) {
    ASSIGN_OR_RETURN(part, CastExactly(part, port.dtype));
  }
  const bool wants_matrix = port.shape.dims && port.shape.dims->size() == 2;
  return parts.size() > 1 || wants_matrix ? SideBySide(parts) : parts[0];
}

}  // namespace

class FeatureColumns::Compiler {
 public:
  struct Output {
    size_t step = 0;
    DType dtype = DType::kDouble;
    int64_t ids = 0;  // How many there can be, if the values are ids.
  };

  Compiler(const InfeedConfig& config, FeatureColumns* result) : result_(*result) {
    for (const ColumnConfig& column : config.columns) columns_[column.name] = &column;
  }

  // A name refers to a column if there is such a column, other than the `user` itself. Otherwise it
  // refers to a field, which is then read as `dtype`.
  absl::StatusOr<Output> Resolve(const std::string& name, DType dtype, const ColumnConfig* user) {
    const auto column = columns_.find(name);
    if (column == columns_.end() || column->second == user) return AddField(name, dtype, user);
    if (const auto done = outputs_.find(name); done != outputs_.end()) return done->second;
    const bool is_circle = std::ranges::count(path_, name) > 0;
    path_.push_back(name);
    if (is_circle)
      return InvalidArgument("these features use each other: ", absl::StrJoin(path_, ", "));
    if (path_.size() > kMaxColumnDepth) {
      return InvalidArgument("features are nested over ", kMaxColumnDepth, " deep, from '",
                             path_[0], "' to '", name, "'");
    }
    ASSIGN_OR_RETURN(const Output output, AddColumn(*column->second));
    path_.pop_back();
    return outputs_[name] = output;
  }

 private:
  Output AddField(const std::string& name, DType dtype, const ColumnConfig* user) {
    DataField field{name, dtype};
    if (user != nullptr) field = {name, dtype, user->fallback, user->shape};
    // Columns that read a field with settings of their own cannot share one read of it.
    const auto [entry, is_new] = fields_.try_emplace(
        {name, dtype, field.fallback || field.shape ? user : nullptr}, result_.steps_.size());
    if (is_new) {
      result_.fields_.push_back(std::move(field));
      result_.steps_.push_back({name});
    }
    return {entry->second, dtype};
  }

  absl::StatusOr<Output> AddColumn(const ColumnConfig& column) {
    const DType wanted = column.kind <= Kind::kBucketized ? DType::kDouble : DType::kString;
    const std::string where = "feature '" + column.name + "'";
    Step step{column.name};
    Output input;
    for (const std::string& name : column.inputs) {
      ASSIGN_OR_RETURN(input, Resolve(name, wanted, &column));
      RETURN_IF_ERROR(Within(where, CheckInput(column, name, input, wanted)));
      step.inputs.push_back(input.step);
    }
    if (column.kind == Kind::kNumeric) return input;
    Output output{result_.steps_.size(), DType::kInt64, column.buckets};
    ASSIGN_OR_RETURN(step.transform, Within(where, MakeTransform(column, input.ids, output)));
    result_.steps_.push_back(std::move(step));
    return output;
  }

  absl::Status CheckInput(const ColumnConfig& column, const std::string& name, Output input,
                          DType wanted) const {
    const bool takes_ids = column.kind == Kind::kOneHot || column.kind == Kind::kCrossed;
    if (input.ids > 0 ? !takes_ids : input.dtype != wanted || column.kind == Kind::kOneHot) {
      const char* const needs =
          column.kind == Kind::kOneHot    ? "a bucketized, vocabulary, hashed or crossed feature"
          : column.kind == Kind::kCrossed ? "fields, or features that give ids"
          : wanted == DType::kDouble      ? "numbers"
                                          : "a field";
      std::vector<absl::string_view> names;
      names.reserve(columns_.size());
      for (const auto& [other, unused] : columns_) names.emplace_back(other);
      return InvalidArgument("needs ", needs, ", and '", name, "' is not that. The features are ",
                             absl::StrJoin(names, ", "));
    }
    if ((column.fallback || column.shape) && column.kind != Kind::kCrossed && name != column.name &&
        columns_.contains(name))
      return InvalidArgument("`default` and `shape` belong to the feature that reads the field");
    return absl::OkStatus();
  }

  static absl::StatusOr<Transform> MakeTransform(const ColumnConfig& column, int64_t input_ids,
                                                 Output& output) {
    const int64_t buckets = column.buckets;
    switch (column.kind) {
      case Kind::kNormalized:
        output.dtype = DType::kDouble;
        return [mean = column.mean, stddev = column.stddev](Inputs in) {
          return Normalize(in[0], mean, stddev);
        };
      case Kind::kBucketized:
        output.ids = std::ssize(column.boundaries) + 1;
        return [boundaries = column.boundaries](Inputs in) { return Bucketize(in[0], boundaries); };
      case Kind::kCrossed:
        return [=](Inputs in) { return Cross(in, buckets); };
      case Kind::kOneHot:
        if (input_ids > kMaxOneHotDepth)
          return InvalidArgument("one_hot takes at most ", kMaxOneHotDepth, " ids");
        output.dtype = DType::kFloat;
        return [=](Inputs in) { return OneHot(in[0], input_ids); };
      default: {  // Hashing is a look-up in an empty vocabulary.
        ASSIGN_OR_RETURN(const auto vocabulary, LoadVocabulary(column));
        output.ids += std::ssize(*vocabulary);
        return [=](Inputs in) { return LookUp(in[0], *vocabulary, buckets); };
      }
    }
  }

  FeatureColumns& result_;
  std::map<std::string, const ColumnConfig*> columns_;
  std::map<std::string, Output> outputs_;
  std::map<std::tuple<std::string, DType, const ColumnConfig*>, size_t> fields_;
  std::vector<std::string> path_;  // The columns being compiled, outermost first.
};

absl::StatusOr<FeatureColumns> FeatureColumns::Compile(const InfeedConfig& config, Ports ports) {
  FeatureColumns result;
  Compiler compiler(config, &result);
  for (size_t i = 0; i < ports.size(); ++i) {
    std::vector<size_t>& steps = result.feeds_.emplace_back();
    for (const std::string& name : config.feeds[i].columns) {
      ASSIGN_OR_RETURN(const Compiler::Output output,
                       compiler.Resolve(name, FieldTypeFor(ports[i].dtype), nullptr));
      if ((output.dtype == DType::kString) != (ports[i].dtype == DType::kString))
        return InvalidArgument("feed '", ports[i].key, "' takes strings, and '", name,
                               "' gives numbers");
      steps.push_back(output.step);
    }
  }
  result.ports_ = std::move(ports);
  return result;
}

absl::StatusOr<std::vector<Tensor>> FeatureColumns::Apply(std::span<const Tensor> batch) const {
  std::vector<Tensor> values;
  const auto gather = [&](const std::vector<size_t>& steps) {
    std::vector<Tensor> gathered;
    gathered.reserve(steps.size());
    for (const size_t step : steps) gathered.push_back(values[step]);
    return gathered;
  };
  size_t next_field = 0;
  for (const Step& step : steps_) {
    const absl::StatusOr<Tensor> value =
        step.transform ? step.transform(gather(step.inputs)) : batch[next_field++];
    if (!value.ok()) return Within("feature '" + step.name + "'", value.status());
    values.push_back(*value);
  }
  std::vector<Tensor> feeds;
  for (size_t i = 0; i < feeds_.size(); ++i) {
    ASSIGN_OR_RETURN(feeds.emplace_back(), Within("feed '" + ports_[i].key + "'",
                                                  MakeFeed(gather(feeds_[i]), ports_[i])));
  }
  return feeds;
}

}  // namespace graphtap
