// What this process may use of the machine, inside a container too.
#pragma once

#include <cstddef>
#include <string>

namespace nvc {

// `root` is put before the paths of /proc and /sys.

// The processors of the affinity mask, or fewer under a cgroup's CPU quota, which rounds up.
[[nodiscard]] int usable_processors(const std::string& root = "");
// In bytes: the physical memory, or less under a cgroup's limit.
[[nodiscard]] std::size_t usable_memory(const std::string& root = "");

}  // namespace nvc
