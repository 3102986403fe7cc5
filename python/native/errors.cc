#include "python/native/errors.h"

#include <absl/strings/str_cat.h>

#include "base/text.h"

namespace graphtap::python {
namespace {

constexpr size_t kMaxWarningsOnFile = 20;

// Both last as long as the process.
PyObject* log_warning = nullptr;
PyObject* damage_warning = nullptr;

PyObject* ExceptionClassOf(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kInvalidArgument:
      return PyExc_ValueError;
    case absl::StatusCode::kNotFound:
      return PyExc_FileNotFoundError;
    case absl::StatusCode::kPermissionDenied:
      return PyExc_PermissionError;
    default:
      return PyExc_OSError;
  }
}

}  // namespace

void BindWarnings(py::module_& module) {
  log_warning = PyErr_NewExceptionWithDoc(
      "graphtap.LogWarning", "Reading or writing a log goes on, but something needs attention.",
      PyExc_UserWarning, nullptr);
  damage_warning = PyErr_NewExceptionWithDoc(
      "graphtap.DamageWarning",
      "Part of a log is damaged, changed or gone. It has `file`, `offset` and `length`.",
      log_warning, nullptr);
  module.attr("LogWarning") = py::handle(log_warning);
  module.attr("DamageWarning") = py::handle(damage_warning);
}

void ThrowIfError(const absl::Status& status) {
  if (status.ok()) return;
  PyErr_SetString(ExceptionClassOf(status.code()), EscapeControls(status.message()).c_str());
  throw py::error_already_set();
}

void Warn(absl::string_view message) {
  if (PyErr_WarnEx(log_warning, EscapeControls(message).c_str(), /*stack_level=*/2) != 0)
    throw py::error_already_set();
}

void NoticeWarner::WarnOf(std::span<const Notice> notices) {
  for (const Notice& notice : notices) {
    if (notice.file != last_file_) count_ = 0;
    last_file_ = notice.file;
    if (++count_ > kMaxWarningsOnFile) continue;
    const char* const more =
        count_ == kMaxWarningsOnFile ? "; graphtap verify lists any further damage" : "";
    const py::object warning = py::handle(damage_warning)(
        EscapeControls(absl::StrCat("in ", root_, ", ", notice.ToString(), more)));
    warning.attr("file") = ToValidUtf8(notice.file);
    warning.attr("offset") = notice.offset;
    warning.attr("length") = notice.length;
    py::module_::import("warnings").attr("warn")(warning);
  }
}

}  // namespace graphtap::python
