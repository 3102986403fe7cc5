#include <iostream>

#include <gtest/gtest.h>

// Ends with the tally that scripts/test adds up.
int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  std::cout << tests.successful_test_count() << " passed, " << tests.failed_test_count()
            << " failed\n";
  return status;
}
