#include "dashboard/read_rights.h"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <filesystem>
#include <set>

#include "base/units.h"

namespace graphtap {
namespace {

constexpr absl::Duration kAnswerLifetime = absl::Seconds(1);

std::vector<gid_t> GroupsOf(uid_t user) {
  std::vector<char> strings(64 * kKiB);
  passwd entry{};
  passwd* found = nullptr;
  getpwuid_r(user, &entry, strings.data(), strings.size(), &found);
  if (found == nullptr) return {};
  std::vector<gid_t> groups(NGROUPS_MAX);
  int count = NGROUPS_MAX;
  if (getgrouplist(entry.pw_name, entry.pw_gid, groups.data(), &count) < 0) return {};
  groups.resize(count);
  return groups;
}

// Works out what the kernel would let one user do.
class UserAccess {
 public:
  explicit UserAccess(uid_t user) : user_(user), groups_(GroupsOf(user)) {}

  // A directory must be one that the user could list and enter.
  bool CanRead(const std::string& path) {
    std::error_code error;
    const std::filesystem::path real = std::filesystem::canonical(path, error);
    if (error) return false;
    const mode_t needed = std::filesystem::is_directory(real, error) ? R_OK | X_OK : R_OK;
    if (!Has(real, needed)) return false;
    for (auto above = real; above.has_relative_path();) {
      above = above.parent_path();
      if (searched_.insert(above).second && !Has(above, X_OK)) return false;
    }
    return true;
  }

 private:
  bool Has(const std::filesystem::path& path, mode_t rights) const {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) return false;
    if (status.st_uid == user_) return (status.st_mode >> 6 & rights) == rights;
    // An access control list can deny what the mode seems to allow.
    if (getxattr(path.c_str(), "system.posix_acl_access", nullptr, 0) > 0) return false;
    const bool is_member = std::ranges::count(groups_, status.st_gid) > 0;
    return (status.st_mode >> (is_member ? 3 : 0) & rights) == rights;
  }

  const uid_t user_;
  const std::vector<gid_t> groups_;
  std::set<std::filesystem::path> searched_;
};

bool CanReadLog(uid_t user, const std::string& path) {
  UserAccess access(user);
  if (!access.CanRead(path)) return false;
  const absl::StatusOr<LogListing> listing = ListLog(path);
  if (!listing.ok() || !listing->notices.empty()) return false;
  for (const LogRun& run : listing->runs) {
    if (run.files.empty()) continue;  // Its only segment has just gone, or is a link to nothing.
    const auto directory = std::filesystem::absolute(run.files[0].path).parent_path();
    if (!access.CanRead(directory)) return false;
    for (const LogFile& file : run.files) {
      const std::filesystem::path archive = file.archive_path;
      if (!access.CanRead(archive.empty() ? file.path : (directory / archive.filename()).string()))
        return false;
    }
  }
  return true;
}

}  // namespace

bool ReadRights::Allow(uid_t user) {
  if (user == 0 || user == geteuid()) return true;
  const uint64_t file_count =
      log_.View([](const LiveLog::State& state) { return state.counters.file_count(); });
  const MutexLock lock(mutex_);
  CachedAnswer& answer = answers_[user];
  if (SystemClock().Elapsed() >= answer.expires_at ||
      (answer.is_allowed && answer.file_count != file_count)) {
    answer = {CanReadLog(user, log_.options().path), SystemClock().Elapsed() + kAnswerLifetime,
              file_count};
  }
  return answer.is_allowed;
}

}  // namespace graphtap
