// The parts of typed records that taps, check_numerics and the black box add.
#pragma once

#include <optional>

#include "graphtap/proto/event.pb.h"
#include "graphtap/reader/value.h"
#include "present/json.h"

namespace graphtap {

// Returns the black box of a black_box record, or of a request whose payload was kept. In either
// case it has its tensors, if they are all there.
std::optional<proto::BlackBox> DecodeBlackBox(const Value& value);

// Each adds keys to an open object. The first adds none if the value has no such part.
void AddNumerics(const Value& value, Json& json);
void AddBlackBox(const proto::BlackBox& box, Json& json);

// Returns text such as "min -1, max 2, mean 0.5, std 1.5, 3 not finite"
std::string DescribeStatistics(const proto::Statistics& statistics);

}  // namespace graphtap
