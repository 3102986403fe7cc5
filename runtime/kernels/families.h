// One function for each file of ops. They are called by name because a static library would drop
// unused registrar objects.
#pragma once

#include "graphtap/runtime/registry.h"

namespace graphtap {

// Calls all the functions below, each under the heading of its family.
void RegisterKernelFamilies(Registry& registry);

// array/
void RegisterAxisOps(Registry& registry);
void RegisterDiagonalOps(Registry& registry);
void RegisterEdgeOps(Registry& registry);
void RegisterFillOps(Registry& registry);
void RegisterGatherOps(Registry& registry);
void RegisterJoinOps(Registry& registry);
void RegisterPartitionOps(Registry& registry);
void RegisterSearchOps(Registry& registry);
void RegisterShapeOps(Registry& registry);
void RegisterSliceOps(Registry& registry);
void RegisterSpaceOps(Registry& registry);

// image/
void RegisterColorOps(Registry& registry);
void RegisterFilterOps(Registry& registry);
void RegisterProjectiveOp(Registry& registry);
void RegisterSamplingOps(Registry& registry);
void RegisterSuppressionOps(Registry& registry);

// lists/
void RegisterListOps(Registry& registry);
void RegisterOptionalOps(Registry& registry);
void RegisterTensorArrayOps(Registry& registry);

// quantize/
void RegisterFakeQuantOps(Registry& registry);
void RegisterQuantizeOps(Registry& registry);

// sparse/
void RegisterBincountOps(Registry& registry);
void RegisterCountOps(Registry& registry);
void RegisterRaggedOps(Registry& registry);
void RegisterRaggedVariantOps(Registry& registry);
void RegisterSegmentOps(Registry& registry);
void RegisterSetOps(Registry& registry);
void RegisterSparseJoinOps(Registry& registry);
void RegisterSparseMathOps(Registry& registry);
void RegisterSparseOps(Registry& registry);

// control/
void RegisterFlowOps(Registry& registry);
void RegisterFunctionOps(Registry& registry);

// logging/
void RegisterLoggingOps(Registry& registry);

// onnx/
void RegisterGeneralPoolOp(Registry& registry);
void RegisterGridOps(Registry& registry);
void RegisterIntegerOps(Registry& registry);
void RegisterLookupOps(Registry& registry);
void RegisterNarrowOps(Registry& registry);
void RegisterPlaceOps(Registry& registry);
void RegisterRegionOps(Registry& registry);
void RegisterResampleOps(Registry& registry);
void RegisterSequenceOps(Registry& registry);
void RegisterSizeOps(Registry& registry);
void RegisterSvmOps(Registry& registry);
void RegisterTokenizerOps(Registry& registry);
void RegisterTreeOp(Registry& registry);

// math/
void RegisterArithmeticOps(Registry& registry);
void RegisterCastOp(Registry& registry);
void RegisterComparisonOps(Registry& registry);
void RegisterComplexOps(Registry& registry);
void RegisterDivisionOps(Registry& registry);
void RegisterFourierOps(Registry& registry);
void RegisterReductionOps(Registry& registry);
void RegisterScanOps(Registry& registry);
void RegisterSelectOps(Registry& registry);
void RegisterUnaryOps(Registry& registry);

// matrix/
void RegisterEinsumOp(Registry& registry);
void RegisterMatMulOps(Registry& registry);
void RegisterSolveOps(Registry& registry);

// media/
void RegisterAudioOps(Registry& registry);
void RegisterImageFileOps(Registry& registry);
void RegisterWavOp(Registry& registry);

// nn/
void RegisterActivationOps(Registry& registry);
void RegisterConvolutionOps(Registry& registry);
void RegisterAttentionOp(Registry& registry);
void RegisterChannelsLastOps(Registry& registry);
void RegisterNormalizationOps(Registry& registry);
void RegisterPoolingOps(Registry& registry);
void RegisterSoftmaxOps(Registry& registry);

// parsing/
void RegisterCsvOp(Registry& registry);
void RegisterExampleOps(Registry& registry);
void RegisterSequenceExampleOps(Registry& registry);
void RegisterSerializationOps(Registry& registry);

// random/
void RegisterRandomOps(Registry& registry);

// state/
void RegisterCheckpointOps(Registry& registry);
void RegisterOptimizerOps(Registry& registry);
void RegisterQueueOps(Registry& registry);
void RegisterScatterOps(Registry& registry);
void RegisterTableOps(Registry& registry);
void RegisterVariableOps(Registry& registry);

// summary/
void RegisterMediaOps(Registry& registry);
void RegisterSummaryOps(Registry& registry);

// text/
void RegisterConversionOps(Registry& registry);
void RegisterCrossOps(Registry& registry);
void RegisterCtcOp(Registry& registry);
void RegisterHashOps(Registry& registry);
void RegisterRegexOps(Registry& registry);
void RegisterStringOps(Registry& registry);
void RegisterTokenOps(Registry& registry);
void RegisterUnicodeOps(Registry& registry);

}  // namespace graphtap
