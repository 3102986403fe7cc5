// Comes before every file of a build with AddressSanitizer. Under that sanitizer, Abseil's headers
// change the layout of hash tables and poison their empty slots. The system's Abseil library was
// built without it, and shares those tables, so the headers must do neither.
#pragma once

#include <absl/base/config.h>

#undef ABSL_HAVE_ADDRESS_SANITIZER
