#include "ablate/base/keeper.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <ctime>
#include <string_view>

namespace ablate {
namespace {

// Those that left the program's group, as torchrun's workers do, become our children when their parents die.
void signal_adopted(int signal) {
  std::array<char, 4096> text{};
  const int list = ::open("/proc/thread-self/children", O_RDONLY | O_CLOEXEC);
  const ssize_t size = ::read(list, text.data(), text.size());
  ::close(list);
  pid_t child = 0;
  for (const char c : std::string_view(text.data(), size > 0 ? size : 0)) {
    if (c == ' ' && child > 0) ::kill(child, signal);
    child = c == ' ' ? 0 : 10 * child + (c - '0');
  }
}

// Gives the program's state. It is reaped only now, so that its group's number cannot have gone to another.
int end_descendants(pid_t program) {
  constexpr timespec kPause = {0, 10'000'000};
  constexpr int kPausesOfGrace = 300;
  ::kill(-program, SIGTERM);
  int state = 0;
  bool is_reaped = false;
  for (int pauses = 0;; ++pauses) {
    int any_state = 0;
    pid_t ended = 0;
    while ((ended = ::waitpid(-1, &any_state, WNOHANG)) > 0) {
      if (ended != program) continue;
      state = any_state;
      is_reaped = true;
      signal_adopted(SIGTERM);
    }
    if (ended < 0) return state;
    if (pauses >= kPausesOfGrace && !is_reaped) ::kill(-program, SIGKILL);
    if (pauses >= kPausesOfGrace) signal_adopted(SIGKILL);
    ::nanosleep(&kPause, nullptr);
  }
}

// Until the program ends, or we are told to.
void wait_for_program(pid_t program, const sigset_t& awaited) {
  while (true) {
    const int signal = ::sigwaitinfo(&awaited, nullptr);
    if (signal > 0 && signal != SIGCHLD) return;
    siginfo_t end{};
    while (::waitid(P_ALL, 0, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid != 0) {
      if (end.si_pid == program) return;
      ::waitpid(end.si_pid, nullptr, 0);
      end = {};
    }
  }
}

[[noreturn]] void end_like(int state) {
  if (!WIFSIGNALED(state)) ::_exit(WEXITSTATUS(state));
  const rlimit no_core = {0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core);
  std::signal(WTERMSIG(state), SIG_DFL);
  sigset_t own;
  ::sigemptyset(&own);
  ::sigaddset(&own, WTERMSIG(state));
  ::sigprocmask(SIG_UNBLOCK, &own, nullptr);
  ::kill(::getpid(), WTERMSIG(state));
  ::_exit(128 + WTERMSIG(state));
}

}  // namespace

void fork_under_keeper(pid_t parent) {
  sigset_t awaited;
  sigset_t before;
  ::sigemptyset(&awaited);
  for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP}) ::sigaddset(&awaited, signal);
  ::sigprocmask(SIG_BLOCK, &awaited, &before);
  // A signal to our parent's whole group must not end the keeper before its work is done.
  ::setsid();
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (::getppid() != parent) ::_exit(1);
  const pid_t keeper = ::getpid();
  const pid_t program = ::fork();
  if (program < 0) ::_exit(126);
  // Both set the group, since either may come first.
  ::setpgid(program, program);
  if (program == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (::getppid() != keeper) ::_exit(1);
    ::sigprocmask(SIG_SETMASK, &before, nullptr);
    return;
  }
  wait_for_program(program, awaited);
  end_like(end_descendants(program));
}

}  // namespace ablate
