// Every device kernel against the CPU's.

#include "runtime/device/ops/table.h"
#include "runtime/device/testing/kernel_check.h"
#include "tests/runtime/device/device_fixture.h"

namespace graphtap {
namespace {

class KernelTableTest : public DeviceTest {
 protected:
  static void ExpectAllAgree(DType dtype) {
    for (const gpu::KernelCase& kernel_case : gpu::ListKernelCases()) {
      EXPECT_EQ(CheckKernel(kernel_case, dtype), absl::OkStatus())
          << DescribeCase(kernel_case, dtype);
    }
  }
};
ON_EACH_BACKEND(KernelTableTest);

TEST_P(KernelTableTest, FloatsAgreeWithTheCpu) { ExpectAllAgree(DType::kFloat); }

TEST_P(KernelTableTest, HalvesAgreeWithTheCpu) { ExpectAllAgree(DType::kHalf); }

TEST(KernelTable, HasACaseForEveryDeviceKernel) {
  std::set<std::string> covered;
  for (const gpu::KernelCase& kernel_case : gpu::ListKernelCases()) covered.insert(kernel_case.op);
  for (const auto& [op, kernel] : gpu::AllDeviceOps()) EXPECT_THAT(covered, Contains(op));
}

}  // namespace
}  // namespace graphtap
