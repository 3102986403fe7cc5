#pragma once

#include <jpeglib.h>

#include <array>
#include <csetjmp>
#include <cstdio>  // jpeglib.h uses FILE and size_t, and includes nothing for them.

#include <absl/functional/function_ref.h>

namespace graphtap {

// Catches the errors of libjpeg, which would otherwise exit, and keeps it from printing warnings.
class JpegErrors : public jpeg_error_mgr {
 public:
  JpegErrors();

  // Returns false if libjpeg fails. It leaves `calls` by longjmp, so nothing in there may have a
  // destructor.
  bool Try(absl::FunctionRef<void()> calls);

  // Leaves the current Try() from within one of libjpeg's callbacks.
  [[noreturn]] void Abandon();

  // Returns libjpeg's words for the failure.
  const char* message() const { return message_.data(); }

 private:
  std::jmp_buf jump_;
  std::array<char, JMSG_LENGTH_MAX> message_{};
};

}  // namespace graphtap
