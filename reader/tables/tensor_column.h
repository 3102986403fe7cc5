// A column of tensors of any dtype. Each is a struct with its dtype, its shape, and its elements in
// the one of several typed lists that holds them exactly.
#pragma once

#include "graphtap/reader/contents.h"
#include "reader/tables/column.h"

namespace graphtap {

ColumnType TensorColumnType(std::string name = "");

// If the elements cannot be read, the row has an `error` in their place.
void AddTensorRow(const TensorInfo& tensor, ColumnBuilder& column);
void AddTensorRow(const Feature& feature, ColumnBuilder& column);

}  // namespace graphtap
