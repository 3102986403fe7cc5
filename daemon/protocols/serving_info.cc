#include "daemon/protocols/serving_info.h"

namespace graphtap {

absl::StatusOr<NumberedStates> FindVersionStates(const Catalog& catalog, const std::string& model,
                                                 const VersionChoice& choice) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const VersionSet> versions, catalog.Find(model));
  NumberedStates states;
  std::optional<int64_t> wanted = choice.number;
  if (versions != nullptr) {
    ASSIGN_OR_RETURN(wanted, versions->ResolveLabel(choice));
    for (const auto& [number, state] : versions->states()) {
      if (!wanted || number == *wanted) states.emplace(states.begin(), number, state);
    }
  }
  if (!states.empty()) return states;
  return absl::NotFoundError(
      absl::StrCat("Could not find ", wanted ? absl::StrCat("version ", *wanted) : "any versions",
                   " of model ", model));
}

const char* PhaseName(VersionState::Phase phase) {
  constexpr std::array kPhases = {"LOADING", "AVAILABLE", "END"};
  return kPhases[static_cast<size_t>(phase)];
}

absl::StatusOr<std::shared_ptr<Version>> FindServable(const Catalog& catalog,
                                                      const std::string& model,
                                                      const VersionChoice& choice) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const VersionSet> versions, catalog.Find(model));
  if (versions == nullptr) return ServableNotFound(model, choice.number);
  return versions->Find(choice);
}

}  // namespace graphtap
