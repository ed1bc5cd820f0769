// Runs the built program through a shell, in a folder that holds a small clip.
#pragma once

#include <gmock/gmock.h>

#include <algorithm>

#include "tests/support/scratch_folder.h"
#include "tests/support/y4m_text.h"

namespace nvc::test {

constexpr FrameLayout kClipLayout{34, 18};
constexpr int kClipFrames = 10;

class Cli : public testing::Test, protected ScratchFolder {
 protected:
  Cli() { write("in.y4m", y4m_text(kClipLayout, kClipFrames)); }

  [[nodiscard]] ShellResult run(const std::string& script) const {
    return shell("set -e -o pipefail; PATH='" NVC_PROGRAM_FOLDER "':$PATH\n" + script);
  }

  // Returns what the script printed.
  [[nodiscard]] std::string output_of(const std::string& script) const {
    const ShellResult result = run(script);
    EXPECT_EQ(result.code, 0) << script << "\n" << result.err;
    return result.out;
  }

  void succeeds(const std::string& script) const { EXPECT_EQ(output_of(script), "") << script; }

  // `command` ends with one of nvc's, which must print one line and nothing else.
  void fails(const std::string& command, int code, const std::string& words) const {
    const ShellResult result = run(command + " --quiet");
    EXPECT_EQ(result.code, code) << command << "\n" << result.err;
    EXPECT_THAT(result.err, testing::HasSubstr(words)) << command;
    EXPECT_EQ(std::count(result.err.begin(), result.err.end(), '\n'), 1) << result.err;
    EXPECT_EQ(result.out, "") << command;
  }
};

}  // namespace nvc::test
