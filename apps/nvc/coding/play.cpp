#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <utility>

#include "apps/common/console.h"
#include "apps/common/interrupt.h"
#include "apps/nvc/coding/stream_file.h"
#include "apps/nvc/coding/track_choice.h"
#include "apps/nvc/commands.h"
#include "io/video_writer.h"

namespace nvc::cli {
namespace {

// A program that reads a video from its standard input, and shares the terminal.
class Player {
 public:
  Player() {
    if (pipe2(pipe_.data(), O_CLOEXEC) != 0) fail("cannot make a pipe", errno);
  }
  ~Player() {
    if (process_ > 0) kill(process_, SIGTERM);
    wait();
  }
  Player(const Player&) = delete;
  Player& operator=(const Player&) = delete;

  [[nodiscard]] std::string input_path() const { return fmt::format("/dev/fd/{}", pipe_[1]); }

  // False if it is not installed.
  bool start(std::vector<std::string> words) {
    std::vector<char*> arguments(words.size() + 1);
    for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, pipe_[0], STDIN_FILENO);
    const int code = posix_spawnp(&process_, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (code == ENOENT) return false;
    if (code != 0) fail("cannot run " + words[0], code);
    close(std::exchange(pipe_[0], -1));
    return true;
  }

  // Ends its input, and says whether it then ended well.
  bool wait() {
    for (int& end : pipe_) close(std::exchange(end, -1));
    int status = 0;
    while (process_ > 0 && waitpid(process_, &status, 0) < 0 && errno == EINTR) kill(process_, SIGTERM);
    process_ = 0;
    return status == 0;
  }

 private:
  [[noreturn]] static void fail(const std::string& what, int code) {
    throw Error(ErrorKind::kFailed, what + ": " + std::generic_category().message(code));
  }

  std::array<int, 2> pipe_{-1, -1};
  pid_t process_ = 0;
};

class Play final : public Command {
 public:
  void declare(Arguments& arguments) override {
    declare_stream(arguments, input_);
    arguments.value(
        "PLAYER_OPTION", "TEXT", "After --: for the player",
        [this](const std::string& text) { player_options_.push_back(text); }, Count::kAny);
    arguments.value("--player", "mpv|ffplay", "The player (default: the first of these that is installed)",
                    choice_into(player_, "mpv|ffplay"));
    declare_range(arguments, range_);
    tracks_.declare(arguments);
    engine_.declare(arguments);
    arguments.footer(
        "The player gets the exact pictures through a pipe, so it can seek only within its cache.");
  }

  void run() override {
    const auto copy = range_.has_times() ? copy_if_piped(input_) : nullptr;
    StreamFile stream(input_, copy.get());
    WriterOptions options{.metadata = stream.header().metadata, .container = "mkv", .codec = "raw"};
    const auto numbers = tracks_.apply(options.metadata);
    const FrameRange range = stream.frames_of(range_);
    const Engine engine = stream.open_engine(engine_);
    Player player;
    auto writer = open_video_writer(player.input_path(), stream.header().format, options);
    const std::string name = start(player, stream.name());
    DecodeResult result;
    try {
      result = stream.decode(
          engine, range, [&](const Frame& frame) { writer->write(frame); },
          tracks_.filter(numbers, [&](const TrackPacket& packet) { writer->write_packet(packet); }));
      throw_if_interrupted();
      if (result.frames > 0) writer->finish(result.last_duration, false);
    } catch (const ClosedPipe&) {
      // The viewer has seen enough.
    }
    writer.reset();
    const bool has_ended_well = player.wait();
    throw_if_interrupted();
    if (result.damage) throw Error(ErrorKind::kDamaged, *result.damage);
    if (!has_ended_well) throw Error(ErrorKind::kFailed, name + " failed");
  }

 private:
  std::string start(Player& player, const std::string& title) const {
    for (std::vector<std::string> words :
         {std::vector<std::string>{"mpv", "--force-media-title=" + title},
          {"ffplay", "-loglevel", "error", "-autoexit", "-window_title", title}}) {
      words.insert(words.end(), player_options_.begin(), player_options_.end());
      words.emplace_back("-");
      if ((player_.empty() || player_ == words[0]) && player.start(words)) return words[0];
    }
    throw Error(ErrorKind::kFailed,
                "cannot find " + (player_.empty() ? "mpv or ffplay" : player_) + "; install it");
  }

  std::string input_;
  std::string player_;
  std::vector<std::string> player_options_;
  Range range_;
  TrackChoice tracks_;
  EngineArguments engine_;
};

}  // namespace

std::unique_ptr<Command> make_play_command() { return std::make_unique<Play>(); }

}  // namespace nvc::cli
