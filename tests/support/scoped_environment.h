#pragma once

#include <cstdlib>
#include <ctime>
#include <map>
#include <optional>
#include <string>

namespace graphtap {

// Changes environment variables, and restores them in its destructor.
class ScopedEnvironment {
 public:
  ScopedEnvironment() = default;
  ScopedEnvironment(const ScopedEnvironment&) = delete;
  ~ScopedEnvironment() {
    for (const auto& [name, value] : old_) Put(name, value);
  }

  // Sets the variable, or unsets it if there is no `value`.
  void Set(const std::string& name, const std::optional<std::string>& value) {
    const char* const old = std::getenv(name.c_str());
    old_.try_emplace(name, old != nullptr ? std::optional<std::string>(old) : std::nullopt);
    Put(name, value);
  }

 private:
  static void Put(const std::string& name, const std::optional<std::string>& value) {
    if (value) {
      setenv(name.c_str(), value->c_str(), /*replace=*/1);
    } else {
      unsetenv(name.c_str());
    }
    tzset();
  }

  std::map<std::string, std::optional<std::string>> old_;
};

}  // namespace graphtap
