// The maths of feature columns, on whole batches. It gives TensorFlow's results. Numbers are
// double, words are strings, and ids are int64, with -1 for none.
#pragma once

#include <span>
#include <string>

#include <absl/container/flat_hash_map.h>

#include "graphtap/runtime/tensor.h"

namespace graphtap {

using Vocabulary = absl::flat_hash_map<std::string, int64_t>;

absl::StatusOr<Tensor> Normalize(const Tensor& numbers, double mean, double stddev);

// A boundary belongs to the bucket above it.
absl::StatusOr<Tensor> Bucketize(const Tensor& numbers, std::vector<double> boundaries);

// An unknown word is hashed into one of the ids after the vocabulary's, if there are any.
absl::StatusOr<Tensor> LookUp(const Tensor& words, const Vocabulary& vocabulary, int64_t buckets);

// Each input has one word or id a row.
absl::StatusOr<Tensor> Cross(std::span<const Tensor> inputs, int64_t buckets);

// [rows, depth]. Where a row has several ids, they are counted.
absl::StatusOr<Tensor> OneHot(const Tensor& ids, int64_t depth);

// [rows, total], with the values of each input's row in turn. All have one dtype.
absl::StatusOr<Tensor> SideBySide(std::span<const Tensor> inputs);

}  // namespace graphtap
