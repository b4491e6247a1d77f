#include "ablate/base/forked.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "ablate/base/error.h"

namespace ablate {
namespace {

std::string read_pipe_to_end(int pipe) {
  std::string text;
  std::array<char, 4096> block{};
  for (ssize_t count = 0; (count = ::read(pipe, block.data(), block.size())) != 0;) {
    if (count > 0) text.append(block.data(), count);
    if (count < 0 && errno != EINTR) break;
  }
  return text;
}

// The parent's buffers, destructors and handlers of exceptions are not the child's to run.
[[noreturn]] void work_and_exit(const std::function<void(int pipe)>& work, int pipe) {
  try {
    work(pipe);
  } catch (const std::exception&) {
    ::_exit(1);
  }
  ::_exit(0);
}

}  // namespace

ForkedResult run_forked(const std::function<void(int pipe)>& work) {
  std::array<int, 2> pipe{};
  const pid_t parent = ::getpid();
  const pid_t child = ::pipe2(pipe.data(), O_CLOEXEC) == 0 ? ::fork() : -1;
  if (child < 0) fail("cannot start a worker: {}", std::strerror(errno));
  if (child == 0) {
    // An orphan would keep the devices and its claims.
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (::getppid() != parent) ::_exit(1);
    work_and_exit(work, pipe[1]);
  }
  ::close(pipe[1]);
  ForkedResult result = {read_pipe_to_end(pipe[0])};
  ::close(pipe[0]);
  while (::waitpid(child, &result.status, 0) < 0 && errno == EINTR) {
  }
  return result;
}

}  // namespace ablate
