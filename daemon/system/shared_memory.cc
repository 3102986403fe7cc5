#include "daemon/system/shared_memory.h"

#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <optional>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>
#include <climits>

#include "graphtap/base/file_system.h"
#include "proto/crc32c.h"

namespace graphtap {
namespace {

constexpr uint64_t kLabelMagic = 0x70'61'74'68'70'61'72'67;  // "graphtap"

// A label comes before the caller's bytes. A key has only 32 bits, so another owner or another
// program may have the same one.
struct Label {
  uint64_t magic;
  std::array<char, PATH_MAX> owner;
};

// Returns null on failure.
Label* AttachSegment(int id, int flags) {
  void* const address = shmat(id, nullptr, flags);
  return reinterpret_cast<intptr_t>(address) == -1 ? nullptr : static_cast<Label*>(address);
}

// If a dead daemon of this user left the segment, returns its owner and copies it to `contents`.
std::optional<std::string> FindAbandoned(int id, std::string* contents) {
  shmid_ds status{};
  if (shmctl(id, IPC_STAT, &status) != 0 || status.shm_perm.cuid != geteuid() ||
      status.shm_nattch != 0 || status.shm_segsz < sizeof(Label))
    return std::nullopt;
  const Label* const label = AttachSegment(id, SHM_RDONLY);
  if (label == nullptr) return std::nullopt;
  const absl::Cleanup detach = [&] { shmdt(label); };
  if (label->magic != kLabelMagic) return std::nullopt;
  if (contents != nullptr)
    contents->assign(reinterpret_cast<const char*>(label + 1), status.shm_segsz - sizeof(Label));
  return std::string(label->owner.data(), strnlen(label->owner.data(), label->owner.size()));
}

// Returns the new segment's id, or -1.
int ReplaceSegment(const std::string& owner, size_t bytes, std::string& previous) {
  const auto key = static_cast<key_t>(Crc32c(absl::StrCat(geteuid(), " ", owner)) >> 1 | 1);
  if (const int old = shmget(key, 0, 0); old >= 0) {
    std::string contents;
    if (FindAbandoned(old, &contents) != owner) return -1;
    previous = std::move(contents);
    shmctl(old, IPC_RMID, nullptr);
  }
  return shmget(key, sizeof(Label) + bytes, IPC_CREAT | IPC_EXCL | 0600);
}

}  // namespace

absl::StatusOr<std::unique_ptr<SharedMemory>> SharedMemory::Open(const std::string& owner,
                                                                 size_t bytes,
                                                                 std::string& previous) {
  std::error_code ignored;
  const std::string path = std::filesystem::absolute(owner, ignored).lexically_normal();
  if (const int id = owner.empty() ? -1 : ReplaceSegment(path, bytes, previous); id >= 0) {
    if (Label* const label = AttachSegment(id, 0)) {
      path.copy(label->owner.data(), label->owner.size());
      label->magic = kLabelMagic;
      return std::unique_ptr<SharedMemory>(
          new SharedMemory(id, {reinterpret_cast<char*>(label + 1), bytes}));
    }
    shmctl(id, IPC_RMID, nullptr);
  }
  void* const memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return absl::ResourceExhaustedError("out of memory");
  return std::unique_ptr<SharedMemory>(new SharedMemory(-1, {static_cast<char*>(memory), bytes}));
}

void SharedMemory::FreeOrphans() {
  shm_info totals{};
  const int last_index = shmctl(0, SHM_INFO, reinterpret_cast<shmid_ds*>(&totals));
  for (int index = 0; index <= last_index; ++index) {
    shmid_ds status{};
    const int id = shmctl(index, SHM_STAT, &status);
    const std::optional<std::filesystem::path> owner = FindAbandoned(id, nullptr);
    if (owner && absl::IsNotFound(LocalFileSystem().Stat(owner->parent_path()).status()))
      shmctl(id, IPC_RMID, nullptr);
  }
}

SharedMemory::~SharedMemory() {
  if (!outlives_process()) {
    munmap(bytes_.data(), bytes_.size());
    return;
  }
  if (!is_kept_) shmctl(id_, IPC_RMID, nullptr);
  shmdt(bytes_.data() - sizeof(Label));
}

}  // namespace graphtap
