#include "runtime/kernels/families.h"

namespace graphtap {

void RegisterKernelFamilies(Registry& registry) {
  const auto add = [&](const char* family, std::initializer_list<void (*)(Registry&)> files) {
    registry.BeginFamily(family);
    for (const auto register_ops : files) register_ops(registry);
  };
  add("Arrays", {RegisterAxisOps, RegisterDiagonalOps, RegisterEdgeOps, RegisterFillOps,
                 RegisterGatherOps, RegisterJoinOps, RegisterPartitionOps, RegisterSearchOps,
                 RegisterShapeOps, RegisterSliceOps, RegisterSpaceOps});
  add("Images", {RegisterColorOps, RegisterFilterOps, RegisterImageFileOps, RegisterProjectiveOp,
                 RegisterSamplingOps, RegisterSuppressionOps});
  add("Audio", {RegisterAudioOps, RegisterWavOp});
  add("Lists", {RegisterListOps, RegisterOptionalOps, RegisterTensorArrayOps});
  add("Quantization", {RegisterFakeQuantOps, RegisterQuantizeOps});
  add("Sparse and ragged", {RegisterBincountOps, RegisterCountOps, RegisterRaggedOps,
                            RegisterRaggedVariantOps, RegisterSegmentOps, RegisterSetOps,
                            RegisterSparseJoinOps, RegisterSparseMathOps, RegisterSparseOps});

  add("Control flow", {RegisterFlowOps, RegisterFunctionOps});

  add("Logging", {RegisterLoggingOps});

  add("Element-wise",
      {RegisterArithmeticOps, RegisterCastOp, RegisterComparisonOps, RegisterComplexOps,
       RegisterDivisionOps, RegisterSelectOps, RegisterUnaryOps});
  add("Matrices", {RegisterEinsumOp, RegisterMatMulOps, RegisterSolveOps});
  add("Fourier transforms", {RegisterFourierOps});
  add("Neural networks",
      {RegisterActivationOps, RegisterAttentionOp, RegisterChannelsLastOps, RegisterConvolutionOps,
       RegisterCtcOp, RegisterNormalizationOps, RegisterPoolingOps, RegisterSoftmaxOps});
  add("Reductions", {RegisterReductionOps, RegisterScanOps});

  add("Variables", {RegisterScatterOps, RegisterVariableOps});
  add("Checkpoints", {RegisterCheckpointOps});
  add("Optimizers", {RegisterOptimizerOps});
  add("Queues", {RegisterQueueOps});
  add("Tables", {RegisterTableOps});
  add("Random numbers", {RegisterRandomOps});
  add("Summaries", {RegisterMediaOps, RegisterSummaryOps});
  add("Strings", {RegisterConversionOps, RegisterRegexOps, RegisterStringOps, RegisterTokenOps,
                  RegisterUnicodeOps});
  add("Features", {RegisterCrossOps, RegisterCsvOp, RegisterExampleOps, RegisterHashOps,
                   RegisterSequenceExampleOps, RegisterSerializationOps});

  add("For ONNX",
      {RegisterGeneralPoolOp, RegisterGridOps, RegisterIntegerOps, RegisterLookupOps,
       RegisterNarrowOps, RegisterPlaceOps, RegisterRegionOps, RegisterResampleOps,
       RegisterSequenceOps, RegisterSizeOps, RegisterSvmOps, RegisterTokenizerOps, RegisterTreeOp});
}

}  // namespace graphtap
