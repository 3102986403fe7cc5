// The parts of the module `graphtap._native`, which _native.pyi describes.
#pragma once

#include <pybind11/pybind11.h>

namespace graphtap::python {

void BindReading(pybind11::module_& module);
void BindWriting(pybind11::module_& module);

}  // namespace graphtap::python
