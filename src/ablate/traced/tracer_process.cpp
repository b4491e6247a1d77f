#include "ablate/traced/tracer_process.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <utility>

#include "ablate/base/error.h"

namespace ablate {
namespace {

// With a null after them.
std::vector<char*> c_strings(const std::vector<std::string>& texts, char** more = nullptr) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  for (; more != nullptr && *more != nullptr; ++more) pointers.push_back(*more);
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

TracerProcess::TracerProcess(const std::vector<std::string>& argv, const std::vector<std::string>& variables)
    : parent_(::getpid()) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    fail("cannot start {}: {}", argv.at(0), std::generic_category().message(errno));
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  const int code = ::posix_spawn(&child_, argv.at(0).c_str(), &actions, nullptr, c_strings(argv).data(),
                                 c_strings(variables, environ).data());
  ::posix_spawn_file_actions_destroy(&actions);
  ::close(ends[1]);
  socket_ = ends[0];
  if (code == 0) return;
  ::close(socket_);
  reject("cannot start {}: {}", argv[0], std::generic_category().message(code));
}

TracerProcess::~TracerProcess() {
  ::close(socket_);
  if (child_ == 0 || ::getpid() != parent_) return;
  ::kill(child_, SIGKILL);
  end();
}

void TracerProcess::write_line(std::string line) const {
  line += '\n';
  for (size_t done = 0; done < line.size();) {
    const ssize_t count = ::send(socket_, line.data() + done, line.size() - done, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;
    if (count > 0) done += count;
  }
}

std::optional<std::string> TracerProcess::read(size_t count) const {
  std::string bytes(count, '\0');
  for (size_t done = 0; done < count;) {
    const ssize_t received = ::recv(socket_, bytes.data() + done, count - done, 0);
    if (received == 0 || (received < 0 && errno != EINTR)) return std::nullopt;
    if (received > 0) done += received;
  }
  return bytes;
}

std::optional<std::string> TracerProcess::read_line() const {
  std::string line;
  while (const std::optional<std::string> next = read(1)) {
    if (*next == "\n") return line;
    line += *next;
  }
  return std::nullopt;
}

int TracerProcess::end() {
  int state = 0;
  while (::waitpid(child_, &state, 0) < 0 && errno == EINTR) {
  }
  child_ = 0;
  return WIFSIGNALED(state) ? 128 + WTERMSIG(state) : WEXITSTATUS(state);
}

}  // namespace ablate
