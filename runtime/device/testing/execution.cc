#include "runtime/device/testing/execution.h"

#include <numeric>
#include <optional>

#include "runtime/device/backend/threads.h"

namespace graphtap::gpu {
namespace {

// Simulates the threads of a warp on one thread. A thread that calls AllReduce() needs the others'
// values first, so all are run again for each such call, and only the run that knows every result
// may store.
class SimulatedThreads {
 public:
  SimulatedThreads(CheckedMemory& memory, uint32_t size) : memory_(memory), size_(size) {}

  template <typename Work>
  void Run(const Work& work, uint32_t item) {
    shared_.clear();
    do {
      gathered_.reset();
      for (rank_ = 0; rank_ < size_; ++rank_) {
        shares_ = 0;
        Compute(work, item, *this);
      }
      if (gathered_) shared_.push_back(*gathered_);
    } while (gathered_);
  }

  uint32_t rank() const { return rank_; }
  uint32_t size() const { return size_; }

  float Load(const Array& array, int64_t index) {
    return is_guessing() ? 0 : memory_.Load(array, index);
  }
  void Store(const Array& array, int64_t index, float value) {
    if (!is_guessing()) memory_.Store(array, index, value);
  }
  int32_t LoadIndex(Address address, int64_t index) {
    return *reinterpret_cast<const int32_t*>(memory_.At(address + 4 * index, 4, false));
  }

  float AllReduce(Function combine, float value) {
    if (size_ == 1) return value;
    if (shares_ == shared_.size())
      gathered_ = gathered_ ? Combine(combine, *gathered_, value) : value;
    return ++shares_ <= shared_.size() ? shared_[shares_ - 1] : 0;
  }

 private:
  bool is_guessing() const { return shares_ > shared_.size(); }

  CheckedMemory& memory_;
  const uint32_t size_;
  uint32_t rank_ = 0;
  size_t shares_ = 0;
  std::vector<float> shared_;
  std::optional<float> gathered_;
};

void Demand(bool holds, const char* rule) {
  if (!holds) throw CheckedMemory::Fault{std::string("the library would refuse: ") + rule};
}

std::vector<float> LoadAll(CheckedMemory& memory, const Array& array, int64_t count) {
  std::vector<float> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = memory.Load(array, i);
  return values;
}

// Returns op(X) of one matrix of the batch, packed in column-major order.
std::vector<float> LoadOperand(CheckedMemory& memory, const Array& array,
                               const Gemm::Operand& operand, int64_t matrix, int64_t rows,
                               int64_t columns) {
  Demand(operand.leading >= (operand.is_transposed ? columns : rows),
         "the leading dimension must cover a stored column");
  std::vector<float> values(rows * columns);
  for (int64_t j = 0; j < columns; ++j) {
    for (int64_t i = 0; i < rows; ++i) {
      values[j * rows + i] = memory.Load(array, IndexIn(operand, matrix, i, j));
    }
  }
  return values;
}

void DemandCudnnGeometry(const Geometry& g) {
  for (const Slide& s : {g.height, g.width}) {
    Demand(s.output > 0 &&
               s.output == 1 + (s.input + 2 * s.pad - ((s.size - 1) * s.dilation + 1)) / s.stride,
           "the output's size must follow from padding both sides alike");
  }
}

int64_t OutputPixels(const Geometry& g) { return g.batch * g.height.output * g.width.output; }

}  // namespace

void Execute(const OwnCommand& command, CheckedMemory& memory) {
  const auto run = [&](const auto& work) {
    SimulatedThreads threads(memory, UsesWarps(work) ? kWarpSize : 1);
    Demand(CountItems(work) > 0, "a grid must not be empty");
    // The items run backwards, so that one that counts on those before it goes wrong.
    for (uint32_t item = CountItems(work); item-- > 0;) threads.Run(work, item);
  };
  std::visit(run, command);
}

void Execute(const Gemm& gemm, CheckedMemory& memory) {
  const Gemm::Problem& p = gemm.problem;
  Demand(p.m > 0 && p.n > 0 && p.k > 0 && p.batch > 0, "no size may be zero");
  Demand(p.batch <= UINT16_MAX, "a batch must have under 2^16 matrices");
  Demand(gemm.d != gemm.a && gemm.d != gemm.b, "D must not be A or B");
  Demand((gemm.a | gemm.b | gemm.c | gemm.d | gemm.bias) % 256 == 0, "pointers must be aligned");
  for (int64_t matrix = 0; matrix < p.batch; ++matrix) {
    const std::vector<float> a = LoadOperand(memory, {gemm.a, p.type}, p.a, matrix, p.m, p.k);
    const std::vector<float> b = LoadOperand(memory, {gemm.b, p.type}, p.b, matrix, p.k, p.n);
    for (int64_t j = 0; j < p.n; ++j) {
      std::vector<float> column(p.m);
      for (int64_t k = 0; k < p.k; ++k) {
        const float factor = b[j * p.k + k];
        for (int64_t i = 0; i < p.m; ++i) column[i] += a[k * p.m + i] * factor;
      }
      for (int64_t i = 0; i < p.m; ++i) {
        const int64_t at = (matrix * p.n + j) * p.m + i;
        if (gemm.c != 0) column[i] += memory.Load({gemm.c, p.type}, at);
        if (gemm.bias != 0) column[i] += memory.Load({gemm.bias, p.type}, i);
        if (p.applies_gelu_tanh) column[i] = Apply(Function::kGeluTanh, 0, column[i]);
        memory.Store({gemm.d, p.type}, at, column[i]);
      }
    }
  }
}

void Execute(const Convolve& convolve, CheckedMemory& memory) {
  const Geometry& g = convolve.geometry;
  DemandCudnnGeometry(g);
  const int64_t depth = g.channels / g.groups;
  const int64_t positions = g.height.size * g.width.size;
  const std::vector<float> in =
      LoadAll(memory, {convolve.in, g.type}, g.batch * g.height.input * g.width.input * g.channels);
  const std::vector<float> filter =
      LoadAll(memory, {convolve.filter, g.type}, g.output_channels * positions * depth);
  for (int64_t out = 0; out < OutputPixels(g); ++out) {
    for (int64_t k = 0; k < g.output_channels; ++k) {
      const int64_t first_channel = k / (g.output_channels / g.groups) * depth;
      float sum = 0;
      ForEachPosition(g, out, [&](int64_t pixel, int64_t position) {
        const float* const x = &in[pixel * g.channels + first_channel];
        sum +=
            std::transform_reduce(x, x + depth, &filter[(k * positions + position) * depth], 0.0F);
      });
      memory.Store({convolve.out, g.type}, out * g.output_channels + k, sum);
    }
  }
}

}  // namespace graphtap::gpu
