#pragma once

#include <dlfcn.h>

#include <absl/status/status.h>
#include <absl/strings/str_cat.h>

namespace graphtap {

// Opens a shared library, which then stays for the life of the process, and looks up its functions.
// It keeps the first error.
class SharedLibrary {
 public:
  // `feature` is what needs the library, for the error.
  SharedLibrary(const char* file, const char* feature)
      : file_(file), feature_(feature), library_(dlopen(file, RTLD_LAZY | RTLD_LOCAL)) {
    if (library_ == nullptr) NoteError();
  }

  template <typename Function>
  void Find(const char* name, Function*& function) {
    if (!status_.ok()) return;
    function = reinterpret_cast<Function*>(dlsym(library_, name));
    if (function == nullptr) NoteError();
  }

  const absl::Status& status() const { return status_; }

 private:
  void NoteError() {
    status_ = absl::FailedPreconditionError(
        absl::StrCat(feature_, " needs ", file_, ", which does not load: ", dlerror()));
  }

  const char* const file_;
  const char* const feature_;
  void* const library_;
  absl::Status status_;
};

}  // namespace graphtap
