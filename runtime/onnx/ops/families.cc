#include "runtime/onnx/ops/families.h"

namespace graphtap::onnx {

const OpTable& AllOps() {
  static const OpTable kTable = [] {
    OpTable table;
    const auto add = [&](const char* domain, int64_t last_version,
                         std::initializer_list<void (*)(OpTable&)> files) {
      table.BeginDomain(domain, last_version);
      for (const auto add_ops : files) add_ops(table);
    };
    add("", kLastOpset,
        {AddAttentionOps, AddControlOps, AddIndexOps, AddLayerOps, AddLossOps, AddMathOps,
         AddQuantizeOps, AddRandomOps, AddRecurrentOps, AddSamplingOps, AddSequenceOps, AddShapeOps,
         AddSignalOps, AddTextOps, AddWindowOps});
    add("ai.onnx.ml", 5, {AddEncoderOps, AddPredictorOps, AddTreeOps});
    add("com.microsoft", 1,
        {AddFusedAttentionOps, AddFusedOps, AddFusedQuantizeOps, AddTokenizerOp});
    add("graphtap", 1, {AddLoggingOps});
    return table;
  }();
  return kTable;
}

}  // namespace graphtap::onnx
