// Names like "f_%03d.png".
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace nvc {

struct ImagePattern {
  std::string before;
  std::string after;
  std::int64_t width = 0;

  // Nothing unless it has one "%d" or "%04d". "%%" is a percent sign.
  [[nodiscard]] static std::optional<ImagePattern> parse(const std::string& path);
  [[nodiscard]] std::string name(std::int64_t number) const;
  // Those that exist, in the order of their numbers.
  [[nodiscard]] std::vector<std::string> files() const;
};

}  // namespace nvc
