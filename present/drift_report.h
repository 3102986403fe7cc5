// Drift, profiles and comparisons of versions, as JSON and as text.
#pragma once

#include <string>

#include "graphtap/reader/drift.h"

namespace graphtap {
namespace proto {
class Comparison;
}

class Json;

// These add keys to an open object. The first gives both distributions for only so many columns.
void AddDriftReport(const DriftReport& report, size_t columns_with_views, Json& json);
void AddProfile(absl::string_view serialized, Json& json);
void AddComparison(const proto::Comparison& comparison, Json& json);

// Shows, for each job, its drifted columns up to a limit, or else the one that came nearest.
std::string DescribeDrift(const DriftReport& report, size_t max_columns);

}  // namespace graphtap
