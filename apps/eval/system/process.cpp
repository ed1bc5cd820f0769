#include "apps/eval/system/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <optional>
#include <utility>

namespace nvc::eval {
namespace {

// How soon an interruption or the program's end is noticed.
constexpr int kPollMilliseconds = 5;

[[noreturn]] void fail(std::string_view what, int code) {
  throw Error(ErrorKind::kFailed, fmt::format("{}: {}", what, std::generic_category().message(code)));
}

// A program inherits the processors of the thread that starts it.
class ProcessorLimit {
 public:
  explicit ProcessorLimit(int count) : is_set_(count > 0 && ::sched_getaffinity(0, sizeof all_, &all_) == 0) {
    cpu_set_t some = all_;
    for (int cpu = CPU_SETSIZE - 1; is_set_ && CPU_COUNT(&some) > count; --cpu) CPU_CLR(cpu, &some);
    if (is_set_) ::sched_setaffinity(0, sizeof some, &some);
  }
  ~ProcessorLimit() {
    if (is_set_) ::sched_setaffinity(0, sizeof all_, &all_);
  }
  ProcessorLimit(const ProcessorLimit&) = delete;
  ProcessorLimit& operator=(const ProcessorLimit&) = delete;

 private:
  cpu_set_t all_{};
  bool is_set_;
};

std::optional<double> processor_seconds(pid_t id) {
  clockid_t clock{};
  timespec time{};
  if (::clock_getcpuclockid(id, &clock) != 0 || ::clock_gettime(clock, &time) != 0) return std::nullopt;
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

}  // namespace

Process::Process(std::vector<std::string> words, const std::filesystem::path& folder,
                 const std::filesystem::path& log, int processors) {
  // A socket rather than a pipe, so that writing to a program that has ended raises no SIGPIPE.
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    fail("cannot run " + words[0], errno);
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0666);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  const ProcessorLimit limit(processors);
  const int code = ::posix_spawnp(&id_, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  ::close(ends[1]);
  if (code != 0) {
    ::close(ends[0]);
    fail("cannot run " + words[0], code);
  }
  input_ = ends[0];
}

Process::~Process() {
  ::close(input_);
  if (id_ < 0) return;
  ::kill(id_, SIGKILL);
  while (::waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

bool Process::write(std::span<const std::uint8_t> bytes, const Monitor& monitor) const {
  while (!bytes.empty()) {
    monitor.throw_if_cancelled();
    pollfd writable{input_, POLLOUT, 0};
    ::poll(&writable, 1, kPollMilliseconds);
    const ssize_t sent = ::send(input_, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && errno != EAGAIN && errno != EINTR) return false;
    if (sent > 0) bytes = bytes.subspan(sent);
  }
  return true;
}

std::string Process::wait(const Monitor& monitor, const NoticeSink& on_stall) {
  // FFmpeg wakes now and then, even when its encoder hangs.
  constexpr double kIdleShare = 0.002;
  ::shutdown(input_, SHUT_WR);
  int status = 0;
  pid_t ended = 0;
  double used = 0;
  bool has_stalled = false;
  // Counting the polls leaves out the time for which both were suspended.
  const auto polls = static_cast<std::int64_t>(1000 * monitor.stall_seconds / kPollMilliseconds) + 1;
  for (std::int64_t count = 1; (ended = ::waitpid(id_, &status, WNOHANG)) == 0; ++count) {
    const std::optional<double> now = count % polls == 0 ? processor_seconds(id_) : std::nullopt;
    if (now && *now - std::exchange(used, *now) < kIdleShare * monitor.stall_seconds &&
        !std::exchange(has_stalled, true))
      on_stall(fmt::format("has stalled: it did nothing for {:g} s", monitor.stall_seconds));
    monitor.throw_if_cancelled();
    ::poll(nullptr, 0, kPollMilliseconds);
  }
  id_ = -1;
  if (ended < 0) fail("cannot wait for a program", errno);
  // Ctrl-C reaches the program too, and what it wrote is then incomplete whatever its status.
  monitor.throw_if_cancelled();
  if (WIFSIGNALED(status)) return fmt::format("was ended by signal {}", WTERMSIG(status));
  return WEXITSTATUS(status) == 0 ? "" : fmt::format("exited with status {}", WEXITSTATUS(status));
}

}  // namespace nvc::eval
