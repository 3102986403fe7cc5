#include "program/version.h"

#include <absl/strings/str_cat.h>

#include "base/install_prefix.h"
#include "commit.inc"

namespace graphtap {
namespace {

// Lists the architecture, and those of this CPU's features that the vector code chooses by.
std::string DescribeCpu() {
#if defined(__x86_64__)
  std::string text = "x86_64";
  if (__builtin_cpu_supports("avx2")) text += " avx2";
  if (__builtin_cpu_supports("fma")) text += " fma";
  if (__builtin_cpu_supports("avx512f")) text += " avx512f";
  if (__builtin_cpu_supports("avx512vnni")) text += " avx512vnni";
  if (__builtin_cpu_supports("avx512bf16")) text += " avx512bf16";
  return text;
#elif defined(__aarch64__)
  return "aarch64 neon";
#else
  return "unknown";
#endif
}

}  // namespace

std::string DescribeVersion(const std::string& program) {
  const std::filesystem::path plugin = CudaPluginPath();
  std::error_code ignored;
  const bool has_plugin = std::filesystem::exists(plugin, ignored);
  return absl::StrCat(program,
                      " " GRAPHTAP_VERSION "\ncommit: " GRAPHTAP_COMMIT "\nCPU: ", DescribeCpu(),
                      "\nGPU plugin: ", has_plugin ? plugin.string() : "not installed");
}

}  // namespace graphtap
