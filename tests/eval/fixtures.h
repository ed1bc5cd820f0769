// Generated clips, and a stand-in for FFmpeg.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <string>

#include "apps/eval/system/files.h"
#include "apps/eval/system/monitor.h"
#include "codec/common/frame.h"

namespace nvc::eval::test {

// Ramps, edges and texture, plus noise and blocky offsets of about `noise` levels. It is all integers, so
// that other programs can be given the very same frames.
inline int pattern(int x, int y, int plane, int index, int bit_depth, int noise) {
  const int u = x + 3 * index + 17 * plane;
  int value = (16 + std::abs((2 * u + y) % 240 - 120) + (u / 12 + y / 10) % 2 * 60 + u * y % 23)
              << (bit_depth - 8);
  const std::uint32_t hash = (x * 7919U + y * 104729U + index * 1299709U + plane * 31U) * 2654435761U >> 16;
  value += static_cast<int>(hash % (2 * noise + 1)) - noise + (x / 16 + y / 16) % 3 * noise / 2;
  return std::clamp(value, 0, (1 << bit_depth) - 1);
}

inline Frame make_frame(const FrameLayout& layout, int index = 0, int noise = 0) {
  Frame frame = Frame::allocate(layout);
  std::uint8_t* out = frame.data();
  for (int plane = 0; plane < 3; ++plane) {
    for (int y = 0; y < layout.plane_height(plane); ++y) {
      for (int x = 0; x < layout.plane_width(plane); ++x) {
        const int value = pattern(x, y, plane, index, layout.bit_depth, noise);
        *out++ = static_cast<std::uint8_t>(value);
        if (layout.bit_depth > 8) *out++ = static_cast<std::uint8_t>(value >> 8);
      }
    }
  }
  return frame;
}

template <class Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

class InFolder : public testing::Test {
 protected:
  [[nodiscard]] std::string path(const std::string& name) const { return (folder_.path() / name).string(); }

  std::string write(const std::string& name, const std::string& text) {
    make_folder(std::filesystem::path(path(name)).parent_path());
    write_file(path(name), text);
    return path(name);
  }

  std::string write_clip(const std::string& name, const FrameLayout& layout, int frames, int noise = 0) {
    std::string text = "YUV4MPEG2 W" + std::to_string(layout.width) + " H" + std::to_string(layout.height) +
                       (layout.bit_depth > 8 ? " F25:1 C420p10\n" : " F25:1 C420\n");
    for (int index = 0; index < frames; ++index) {
      const Frame frame = make_frame(layout, index, noise);
      text.append("FRAME\n").append(frame.data(), frame.data() + layout.bytes());
    }
    return write(name, text);
  }

  // It answers -version, and otherwise runs the shell commands in `body`.
  std::string write_ffmpeg(const std::string& configuration, const std::string& body) {
    std::string program =
        write("mock-ffmpeg", "#!/bin/sh\nif [ \"$1\" = -version ]; then echo 'ffmpeg version 0.1 " +
                                 configuration + "'; exit; fi\n" + body + "\n");
    std::filesystem::permissions(program, std::filesystem::perms::owner_all);
    return program;
  }

 private:
  ScratchFolder folder_{testing::TempDir()};
};

}  // namespace nvc::eval::test
