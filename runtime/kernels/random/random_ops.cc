// Random ops. An op is a distribution and a source of bits: the node's own stream, two seeds, or a
// key and a counter.

#include <random>

#include <absl/functional/function_ref.h>

#include "base/status.h"
#include "graphtap/base/mutex.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/random/distributions.h"
#include "runtime/plan/step.h"

namespace graphtap {
namespace {

constexpr int32_t kPhiloxAlgorithm = 1;
constexpr int32_t kAnyAlgorithm = 3;

// Gives bits, and is told how many blocks to set aside for them.
using Source = absl::FunctionRef<Philox(uint64_t blocks)>;
using Draw = absl::Status (*)(KernelContext&, Source);

// Allocates output 0, in the shape that input 0 gives.
absl::StatusOr<Tensor*> AllocateSample(KernelContext& context) {
  RETURN_IF_ERROR(CheckRank(context.input(0), 1, "shape"));
  ASSIGN_OR_RETURN(Shape shape, ReadIndices(context.input(0)));
  return context.AllocateOutput(0, std::move(shape));
}

template <absl::Status (*Fill)(Philox, Tensor&)>
absl::Status Sample(KernelContext& context, Source source) {
  ASSIGN_OR_RETURN(Tensor* const output, AllocateSample(context));
  return Fill(source(output->size() * kBlocksPerValue), *output);
}

absl::Status SampleIntegers(KernelContext& context, Source source) {
  ASSIGN_OR_RETURN(Tensor* const output, AllocateSample(context));
  const int last = context.input_count() - 1;
  return FillIntegers(source(output->size() * kBlocksPerValue), context.input(last - 1),
                      context.input(last), *output);
}

absl::Status Shuffle(KernelContext& context, Source source) {
  const Tensor& input = context.input(0);
  const int64_t words = input.size() <= 1 ? 0 : input.dim(0) - 1;
  return context.SetOutput(0, ShuffleRows(source((words + 3) / 4), input));
}

absl::Status Multinomial(KernelContext& context, Source source) {
  const Tensor& logits = context.input(0);
  const DType dtype = context.node().outputs[0].dtype;
  if (dtype != DType::kInt32 && dtype != DType::kInt64) return NoKernelFor(dtype);
  RETURN_IF_ERROR(CheckRank(logits, 2, "logits"));
  ASSIGN_OR_RETURN(const int64_t count, ReadIndex(context.input(1), "num_samples"));
  if (count < 0) return InvalidArgument("num_samples should be nonnegative, got ", count);
  const uint64_t per_row = (count + 3) / 4 * 8;  // Two words each, for whole groups of four.
  ASSIGN_OR_RETURN(const Tensor classes,
                   DrawClasses(source(per_row * logits.dim(0) * kBlocksPerValue), logits, count));
  return context.SetOutput(0, CastTo(classes, dtype));
}

// A node's stream, which goes on from step to step.
class Stream final : public Saveable {
 public:
  static constexpr absl::string_view kKind = "random stream";

  Stream(uint64_t seed, uint64_t seed2) : next_(seed, Philox::MakeCounter(0, seed2)) {
    if (seed != 0 || seed2 != 0) return;
    std::random_device device;
    std::uniform_int_distribution<uint64_t> any;
    next_ = Philox::FromSeeds(any(device), any(device));
  }

  Philox Take(uint64_t blocks) {
    const MutexLock lock(mutex_);
    return std::exchange(next_, next_.Skipping(blocks));
  }

  absl::StatusOr<std::vector<Tensor>> Save() const override {
    const MutexLock lock(mutex_);
    return std::vector{
        Tensor::Of<uint64_t>({3}, {next_.key(), static_cast<uint64_t>(next_.counter()),
                                   static_cast<uint64_t>(next_.counter() >> 64)})};
  }

  absl::Status Restore(std::span<const Tensor> state) override {
    if (state.size() != 1 || state[0].dtype() != DType::kUint64 || state[0].size() != 3)
      return InvalidArgument("a random stream needs a key and a counter");
    const std::span<const uint64_t> words = state[0].values<uint64_t>();
    const MutexLock lock(mutex_);
    next_ = {words[0], Philox::MakeCounter(words[1], words[2])};
    return absl::OkStatus();
  }

 private:
  mutable Mutex mutex_;
  Philox next_ ABSL_GUARDED_BY(mutex_);
};

Philox OfferToListeners(const Philox& bits, const KernelContext& context) {
  RandomDraw draw{bits.key(), static_cast<uint64_t>(bits.counter()),
                  static_cast<uint64_t>(bits.counter() >> 64)};
  for (Listener* const listener : context.step().listeners())
    listener->OnDraw(context.node().name, draw);
  return {draw.key, Philox::MakeCounter(draw.counter_low, draw.counter_high)};
}

void AddStateful(Registry& registry, absl::string_view signature, Draw draw) {
  registry.Add(StatefulOp(signature).Attr("seed", int64_t{0}).Attr("seed2", int64_t{0}),
               [draw](const KernelSetup& setup) {
                 const auto seed = setup.node.Get<int64_t>("seed");
                 const auto seed2 = setup.node.Get<int64_t>("seed2");
                 // Nodes in different functions may have the same name.
                 const auto stream = setup.resources.FindOrCreate<Stream>(
                     absl::StrCat(setup.node.name, " ", seed, " ", seed2), seed, seed2);
                 return MakeKernel([=](KernelContext& context) {
                   return draw(context, [&](uint64_t blocks) {
                     const bool is_trial = context.step().trial() != nullptr;
                     return OfferToListeners(stream->Take(is_trial ? 0 : blocks), context);
                   });
                 });
               });
}

absl::StatusOr<Philox> ReadSeeds(const KernelContext& context, int input) {
  const Tensor& tensor = context.input(input);
  if (tensor.shape() != Shape{2}) {
    return InvalidArgument("seed must have shape [2], not ", ShapeText(tensor.shape()));
  }
  ASSIGN_OR_RETURN(const Shape seeds, ReadIndices(tensor));
  return Philox::FromSeeds(seeds[0], seeds[1]);
}

absl::Status CheckAlgorithm(const Tensor& tensor) {
  ASSIGN_OR_RETURN(const int64_t algorithm, ReadIndex(tensor, "alg"));
  if (algorithm == kPhiloxAlgorithm || algorithm == kAnyAlgorithm) return absl::OkStatus();
  return InvalidArgument("Unsupported algorithm id: ", algorithm, "; only Philox is supported");
}

// The key, the counter and the algorithm follow each other.
absl::StatusOr<Philox> ReadKeyAndCounter(const KernelContext& context, int input) {
  const Tensor& key = context.input(input);
  const Tensor& counter = context.input(input + 1);
  RETURN_IF_ERROR(CheckAlgorithm(context.input(input + 2)));
  if (key.shape() != Shape{1} || counter.rank() != 1 || counter.size() < 2) {
    return InvalidArgument("key must have shape [1], and counter at least [2], not ",
                           ShapeText(key.shape()), " and ", ShapeText(counter.shape()));
  }
  const auto halves = counter.values<uint64_t>();
  return Philox(key.values<uint64_t>()[0], Philox::MakeCounter(halves[0], halves[1]));
}

void AddStateless(Registry& registry, absl::string_view signature, Draw draw) {
  const OpDef op = PureOp(signature);
  const auto seed = std::ranges::find(op.inputs, "seed", &OpDef::Arg::name);
  const auto read = seed == op.inputs.end() ? ReadKeyAndCounter : ReadSeeds;
  const int input = seed == op.inputs.end() ? 1 : static_cast<int>(seed - op.inputs.begin());
  registry.Add(op, [=](const KernelSetup&) {
    return MakeKernel([=](KernelContext& context) -> absl::Status {
      ASSIGN_OR_RETURN(const Philox bits, read(context, input));
      return draw(context, [&](uint64_t /*blocks*/) { return bits; });
    });
  });
}

absl::Status GetKeyAndCounter(KernelContext& context) {
  ASSIGN_OR_RETURN(const Philox bits, ReadSeeds(context, 0));
  const auto halves = std::bit_cast<std::array<uint64_t, 2>>(bits.counter());
  context.set_output(0, Tensor::Of<uint64_t>({1}, {bits.key()}));
  context.set_output(1, Tensor::Of<uint64_t>({2}, {halves[0], halves[1]}));
  if (context.node().outputs.size() > 2) context.set_output(2, Tensor::Scalar(kPhiloxAlgorithm));
  return absl::OkStatus();
}

// The variable of a tf.random.Generator holds a counter, then a key.
absl::Status ReadAndSkip(KernelContext& context) {
  constexpr int64_t kStateSize = 3;
  ASSIGN_OR_RETURN(Variable* const variable, context.input_object<Variable>(0));
  RETURN_IF_ERROR(CheckAlgorithm(context.input(1)));
  ASSIGN_OR_RETURN(const uint64_t values, ReadIndex(context.input(2), "delta"));
  const MutexLock lock(variable->mutex);
  ASSIGN_OR_RETURN(Tensor* const state, variable->ValueForUpdate(DType::kInt64));
  if (state->rank() != 1 || state->size() < kStateSize) {
    return InvalidArgument("For the Philox algorithm, the state must be a vector of at least ",
                           kStateSize, " values, not ", ShapeText(state->shape()));
  }
  const std::span<int64_t> words = state->mutable_values<int64_t>();
  RETURN_IF_ERROR(SetIndices(context, 0, {kStateSize}, words.first(kStateSize)));
  const uint64_t blocks = values * kBlocksPerValue;
  const Philox::Counter counter = Philox::MakeCounter(words[0], words[1]) + blocks;
  words[0] = static_cast<int64_t>(counter);
  words[1] = static_cast<int64_t>(counter >> 64);
  return absl::OkStatus();
}

// Registers both versions of a stateless op that makes a tensor of a given shape.
void AddStatelessSample(Registry& registry, absl::string_view name, Draw draw,
                        absl::string_view attrs, absl::string_view bounds = "") {
  AddStateless(registry,
               absl::StrCat(name, "(shape: T, seed: Tseed, ", bounds,
                            ") -> (output: dtype); T=int32, Tseed=int64, ", attrs),
               draw);
  AddStateless(registry,
               absl::StrCat(name, "V2(shape: Tshape, key: uint64, counter: uint64, alg: int32, ",
                            bounds, ") -> (output: dtype); Tshape=int32, ", attrs),
               draw);
}

}  // namespace

void RegisterRandomOps(Registry& registry) {
  AddStateful(registry, "RandomUniform(shape: T) -> (output: dtype)", Sample<FillUniform>);
  AddStateful(registry, "RandomStandardNormal(shape: T) -> (output: dtype)", Sample<FillNormal>);
  AddStateful(registry, "TruncatedNormal(shape: T) -> (output: dtype)",
              Sample<FillTruncatedNormal>);
  AddStateful(registry, "RandomUniformInt(shape: T, minval: Tout, maxval: Tout) -> (output: Tout)",
              SampleIntegers);
  AddStateful(registry, "RandomShuffle(value: T) -> (output: T)", Shuffle);
  AddStateful(registry,
              "Multinomial(logits: T, num_samples: int32) -> (output: output_dtype); "
              "output_dtype=int64",
              Multinomial);

  AddStatelessSample(registry, "StatelessRandomUniform", Sample<FillUniform>, "dtype=float");
  AddStatelessSample(registry, "StatelessRandomNormal", Sample<FillNormal>, "dtype=float");
  AddStatelessSample(registry, "StatelessTruncatedNormal", Sample<FillTruncatedNormal>,
                     "dtype=float");
  AddStatelessSample(registry, "StatelessRandomUniformFullInt", Sample<FillAnyIntegers>,
                     "dtype=uint64");
  AddStatelessSample(registry, "StatelessRandomUniformInt", SampleIntegers, "",
                     "minval: dtype, maxval: dtype");
  AddStateless(
      registry,
      "StatelessShuffle(value: T, key: uint64, counter: uint64, alg: int32) -> (output: T)",
      Shuffle);
  AddStateless(registry,
               "StatelessMultinomial(logits: T, num_samples: int32, seed: Tseed) -> "
               "(output: output_dtype); Tseed=int64, output_dtype=int64",
               Multinomial);

  registry.Add(PureOp("StatelessRandomGetKeyCounter(seed: Tseed) -> (key: uint64, "
                      "counter: uint64); Tseed=int64"),
               Stateless(GetKeyAndCounter));
  registry.Add(PureOp("StatelessRandomGetKeyCounterAlg(seed: Tseed) -> (key: uint64, "
                      "counter: uint64, alg: int32); Tseed=int64"),
               Stateless(GetKeyAndCounter));
  registry.Add(PureOp("StatelessRandomGetAlg() -> (alg: int32)"),
               [](const KernelSetup&) { return ConstantKernel(Tensor::Scalar(kPhiloxAlgorithm)); });
  registry.Add(
      StatefulOp("RngReadAndSkip(resource: resource, alg: int32, delta: uint64) -> (value: int64)")
          .WritesVariables(),
      Stateless(ReadAndSkip));
}

}  // namespace graphtap
