#include "runtime/kernels/media/jpeg_errors.h"

namespace graphtap {

JpegErrors::JpegErrors() {
  jpeg_std_error(this);
  emit_message = [](j_common_ptr, int) {};
  error_exit = [](j_common_ptr codec) {
    auto* const errors = static_cast<JpegErrors*>(codec->err);
    errors->format_message(codec, errors->message_.data());
    errors->Abandon();
  };
}

bool JpegErrors::Try(absl::FunctionRef<void()> calls) {
  if (setjmp(jump_) != 0) return false;
  calls();
  return true;
}

void JpegErrors::Abandon() { std::longjmp(jump_, 1); }

}  // namespace graphtap
