#include "apps/nvc/commands.h"

namespace nvc::cli {
namespace {

constexpr CommandEntry kCommands[] = {
    {"encode", "Compress a video, or a folder of them", make_encode_command},
    {"decode", "Decompress a stream to Y4M, raw YUV, MP4, MKV, PNG or JPEG", make_decode_command},
    {"play", "Watch a stream in mpv or ffplay", make_play_command},
    {"info", "Describe a stream without decoding it", make_info_command},
    {"verify", "Decode a stream and check it, writing nothing", make_verify_command},
    {"cut", "Copy a range of a stream, exactly and without encoding it again", make_cut_command},
    {"concat", "Join streams end to end, without encoding them again", make_concat_command},
    {"eval", "Compare nvc with other codecs: curves, BD-rates and a report", make_eval_command},
    {"compare", "Measure PSNR, SSIM, MS-SSIM and VMAF between two videos", make_compare_command},
    {"model", "List a model's layers (info), or make the model smaller (compress)", make_model_command},
    {"bench", "Measure encoding and decoding speed", make_bench_command},
    {"demo", "Make a clip, round-trip it, and print its size and PSNR", make_demo_command},
    {"manual", "Print the man page or a shell's completions", make_manual_command},
};

}  // namespace

std::span<const CommandEntry> all_commands() { return kCommands; }

}  // namespace nvc::cli

int main(int argc, char** argv) {
  namespace cli = nvc::cli;
  return cli::run_program(
      [&] { return cli::parse_command_line(argc, argv, cli::all_commands(), cli::version_text("nvc")); });
}
