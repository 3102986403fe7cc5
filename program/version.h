#pragma once

#include <string>

namespace graphtap {

// Returns the lines that --version prints: the program's name and version, and then what a report
// of a fault should say about this build and this machine.
std::string DescribeVersion(const std::string& program);

}  // namespace graphtap
