#include <new>

#include "apps/nvc/command.h"
#include "apps/nvc/console.h"
#include "apps/nvc/interrupt.h"
#include "io/video_reader.h"
#include "kernels/error.h"

namespace nvc::cli {
namespace {

constexpr CommandEntry kCommands[] = {
    {"encode", "Compress a video", make_encode_command},
    {"decode", "Decompress a stream to Y4M, raw YUV, MP4 or MKV", make_decode_command},
    {"info", "Describe a stream without decoding it", make_info_command},
    {"verify", "Decode a stream and check it, writing nothing", make_verify_command},
    {"eval", "Compare nvc with x264, x265 and SVT-AV1: curves, BD-rates and a report", make_eval_command},
    {"compare", "Measure PSNR, SSIM, MS-SSIM and VMAF between two videos", make_compare_command},
    {"bench", "Measure encoding and decoding speed", make_bench_command},
    {"demo", "Make a clip, round-trip it, and print its size and PSNR", make_demo_command},
};

constexpr int kExitFailed = 1;
constexpr int kExitUsage = 2;
constexpr int kExitDamaged = 3;

int exit_code(ErrorKind kind) {
  if (kind == ErrorKind::kUsage) return kExitUsage;
  return kind == ErrorKind::kDamaged ? kExitDamaged : kExitFailed;
}

int run(int argc, const char* const* argv) {
  try {
    const auto libav = libav_version();
    const std::string version =
        "nvc " NVC_VERSION + (libav ? " (FFmpeg " + *libav + ")" : " (without libav)");
    if (const auto command = parse_command_line(argc, argv, kCommands, version)) command->run();
    return 0;
  } catch (const Error& error) {
    report_error(interrupted() ? std::string("interrupted; ") + error.what() : error.what());
    return exit_code(error.kind());
  } catch (const Interrupted&) {
    notice("interrupted");
  } catch (const std::bad_alloc&) {
    report_error("out of memory");
  } catch (const std::exception& error) {
    report_error(error.what());
  }
  return kExitFailed;
}

}  // namespace
}  // namespace nvc::cli

int main(int argc, char** argv) {
  nvc::cli::install_signal_handlers();
  const int code = nvc::cli::run(argc, argv);
  return nvc::cli::interrupted() ? nvc::cli::interrupt_exit_code() : code;
}
