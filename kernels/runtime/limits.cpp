#include "kernels/runtime/limits.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <thread>
#include <vector>

namespace nvc {
namespace {

using Path = std::filesystem::path;

// The folders of this process's cgroups and of their ancestors, whose limits all apply. A container often has
// its own cgroup mounted at the top, while /proc names it by the host's path; then only the top one exists.
std::vector<Path> cgroup_folders(const std::string& root, const std::string& controller) {
  std::vector<Path> folders;
  std::ifstream memberships(root + "/proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(memberships, id, ':') &&
                                          std::getline(memberships, controllers, ':') &&
                                          std::getline(memberships, path);) {
    // Version 2 has one hierarchy, which names no controller.
    const bool unified = controllers.empty();
    if (!unified && ("," + controllers + ",").find("," + controller + ",") == std::string::npos) continue;
    Path folder = Path(root + "/sys/fs/cgroup") / (unified ? "" : controller);
    folders.push_back(folder);
    for (const Path& part : Path(path).relative_path()) folders.push_back(folder /= part);
  }
  return folders;
}

// The file's first or second number. It is 0 if there is none, or for "max" or -1, which mean no limit.
std::int64_t number_in(const Path& file, int place = 0) {
  std::ifstream in(file);
  std::int64_t number = 0;
  for (int i = 0; i <= place; ++i) in >> number;
  return in ? std::max<std::int64_t>(number, 0) : 0;
}

}  // namespace

int usable_processors(const std::string& root) {
  cpu_set_t allowed;
  std::int64_t count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : std::max<std::int64_t>(std::thread::hardware_concurrency(), 1);
  const auto obey = [&](std::int64_t quota, std::int64_t period) {
    if (quota > 0 && period > 0) count = std::min(count, (quota - 1) / period + 1);
  };
  for (const Path& folder : cgroup_folders(root, "cpu")) {
    obey(number_in(folder / "cpu.max"), number_in(folder / "cpu.max", 1));
    obey(number_in(folder / "cpu.cfs_quota_us"), number_in(folder / "cpu.cfs_period_us"));
  }
  return static_cast<int>(count);
}

std::size_t usable_memory(const std::string& root) {
  std::int64_t bytes = std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  for (const Path& folder : cgroup_folders(root, "memory")) {
    for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      if (const std::int64_t limit = number_in(folder / name); limit > 0) bytes = std::min(bytes, limit);
    }
  }
  return static_cast<std::size_t>(bytes);
}

}  // namespace nvc
