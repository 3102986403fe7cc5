#include "python/native/bindings.h"
#include "python/native/errors.h"

PYBIND11_MODULE(_native, module) {
  module.attr("version") = GRAPHTAP_VERSION;
  graphtap::python::BindWarnings(module);
  graphtap::python::BindReading(module);
  graphtap::python::BindWriting(module);
}
