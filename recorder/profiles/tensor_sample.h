// The two halves of profiling one tensor. A step only keeps a sample of it, which is quick, and
// another thread later adds the samples to the sketches.
#pragma once

#include <map>
#include <random>
#include <vector>

#include "graphtap/runtime/tensor.h"
#include "proto/sketches/column_sketch.h"

namespace graphtap {
namespace proto {
class TensorProfile;
}

struct TensorSample {
  Tensor values;      // Whole rows, one after another.
  int64_t width = 0;  // Of a row, or 0 if the elements are pooled.
  double weight = 1;  // How many rows each stands for.
};

// Keeps an unbiased sample of the tensors that it is offered, within a fixed budget however many
// and however large they are. Not thread-safe.
class TensorSampler {
 public:
  struct Taken {
    std::vector<TensorSample> samples;
    uint64_t rows = 0;  // That were offered.
  };

  // With `is_one_row`, a vector is the columns of one row, and not a batch. The budget is shared
  // out among `sharers` samplers.
  void Offer(const Tensor& tensor, bool is_one_row, size_t sharers, std::minstd_rand& random);

  Taken Take();

 private:
  void Thin(std::minstd_rand& random);

  Taken taken_;
  int64_t cost_ = 0;
  int halvings_ = 0;  // One tensor in two to this power is kept.
};

// The sketches of one tensor's columns in one window. Not thread-safe.
class TensorSketch {
 public:
  // `columns_left` is how many more all the tensors may have. Past that, elements are pooled.
  void Add(const TensorSampler::Taken& taken, bool keeps_words, int64_t& columns_left);

  // Stores the columns and starts again. With too few rows, it stores only their number, and keeps
  // the columns for the next window.
  void Store(proto::TensorProfile& stored, int64_t& columns_left);

  uint64_t rows() const { return rows_; }

 private:
  ColumnSketch* FindColumn(const ColumnName& name, int64_t& columns_left);
  void AddSample(const TensorSample& sample, bool keeps_words, int64_t& columns_left);
  bool AddExample(const std::string& serialized, double weight, bool keeps_words,
                  int64_t& columns_left);

  std::map<ColumnName, ColumnSketch> columns_;
  uint64_t rows_ = 0;
  uint64_t steps_ = 0;
  double examples_ = 0;
  std::optional<int64_t> width_;  // 0 once two samples of the window have had different widths.
};

}  // namespace graphtap
