#include "ablate/base/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <utility>

#include "ablate/base/error.h"
#include "ablate/base/keeper.h"

namespace ablate {
namespace {

using Stream = ProcessOptions::Stream;

[[noreturn]] void fail_to_start(std::string_view program, int code) {
  fail("cannot start {}: {}", program, std::generic_category().message(code));
}

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {
    if (number < 0) fail_to_start("a program", errno);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { ::close(number_); }

  int number() const { return number_; }

  std::string content() const {
    std::string bytes;
    std::array<char, 65536> block;
    ssize_t count = 0;
    while ((count = ::pread(number_, block.data(), block.size(), std::ssize(bytes))) > 0) {
      bytes.append(block.data(), count);
    }
    return bytes;
  }

 private:
  int number_;
};

// A file in memory, unlike a pipe, never fills up and is not held open by a grandchild.
int memory_file() { return ::memfd_create("ablate", MFD_CLOEXEC); }

int open_input(const ProcessOptions& options) {
  if (const int own = options.inherits_input ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3) : -1; own >= 0) return own;
  if (options.input.empty()) return ::open("/dev/null", O_RDONLY | O_CLOEXEC);
  const int file = memory_file();
  if (::pwrite(file, options.input.data(), options.input.size(), 0) == std::ssize(options.input)) return file;
  ::close(file);
  return -1;
}

// The reading end of a stream that goes to `on_line`.
struct LineReader {
  // Whether there may be more.
  bool read_some(const ProcessOptions& options) {
    std::array<char, 65536> block;
    const ssize_t count = ::read(pipe->number(), block.data(), block.size());
    if (count < 0 && errno == EINTR) return true;
    if (count > 0) pending.append(block.data(), count);
    size_t start = 0;
    for (size_t end = 0; (end = pending.find_first_of("\r\n", start)) != std::string::npos; start = end + 1) {
      options.on_line(std::string_view(pending).substr(start, end + 1 - start), is_of_errors);
    }
    pending.erase(0, start);
    if (pending.size() >= 16 * block.size()) flush(options);
    return count > 0;
  }

  void flush(const ProcessOptions& options) {
    if (!pending.empty()) options.on_line(std::exchange(pending, {}), is_of_errors);
  }

  bool is_of_errors = false;
  std::optional<Descriptor> pipe;
  std::string pending;
};

// Until the child has ended and its pipes are empty. A grandchild may keep them open, so their end is not waited for.
void pass_lines(pid_t child, std::array<LineReader, 2>& readers, const ProcessOptions& options) {
  constexpr int kMillisecondsBetweenChecks = 200;
  std::array<pollfd, 2> pipes{};
  for (size_t i = 0; i < 2; ++i) pipes[i] = {readers[i].pipe ? readers[i].pipe->number() : -1, POLLIN};
  while (pipes[0].fd >= 0 || pipes[1].fd >= 0) {
    siginfo_t end{};
    const bool has_ended = ::waitid(P_PID, child, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || end.si_pid != 0;
    const int ready = ::poll(pipes.data(), pipes.size(), has_ended ? 0 : kMillisecondsBetweenChecks);
    if (ready == 0 && has_ended) break;
    if (options.on_tick) options.on_tick();
    for (size_t i = 0; i < 2 && ready > 0; ++i) {
      if (pipes[i].revents != 0 && !readers[i].read_some(options)) pipes[i].fd = -1;
    }
  }
  for (LineReader& reader : readers) reader.flush(options);
}

int open_stream(Stream stream, int own, LineReader& reader) {
  if (stream == Stream::kLines) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) return -1;
    reader.pipe.emplace(ends[0]);
    return ends[1];
  }
  if (stream == Stream::kCapture) return memory_file();
  const int copy =
      stream == Stream::kDiscard ? -1 : ::fcntl(stream == Stream::kToErrors ? STDERR_FILENO : own, F_DUPFD_CLOEXEC, 3);
  return copy >= 0 ? copy : ::open("/dev/null", O_WRONLY | O_CLOEXEC);
}

std::vector<std::string> environment_for(const ProcessOptions& options) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!options.environment.contains(text.substr(0, text.find('=')))) entries.push_back(text);
  }
  for (const auto& [name, value] : options.environment) {
    if (value) entries.push_back(name + "=" + *value);
  }
  return entries;
}

std::vector<char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

ProcessResult run_process(const std::vector<std::string>& argv, const ProcessOptions& options) {
  const std::string& name = argv.at(0);
  const std::optional<fs::path> program = name.find('/') == std::string::npos ? find_program(name) : name;
  if (!program) fail("cannot start {}: it is not in PATH", name);
  const std::vector<std::string> entries = environment_for(options);
  const std::vector<char*> variables = pointers_to(entries);
  const std::vector<char*> arguments = pointers_to(argv);
  const Descriptor input(open_input(options));
  std::array<LineReader, 2> readers{{{false}, {true}}};
  std::optional<Descriptor> output(open_stream(options.output, STDOUT_FILENO, readers[0]));
  std::optional<Descriptor> errors(open_stream(options.errors, STDERR_FILENO, readers[1]));
  const Descriptor failure(memory_file());

  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  if (child < 0) fail_to_start(name, errno);
  if (child == 0) {
    // Another thread may have held a lock at the fork, so only system calls are safe here.
    if (options.ends_descendants) {
      fork_under_keeper(parent);
    } else if (::prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && ::getppid() != parent) {
      ::_exit(1);
    }
    ::dup2(input.number(), STDIN_FILENO);
    ::dup2(output->number(), STDOUT_FILENO);
    ::dup2(errors->number(), STDERR_FILENO);
    if (options.directory.empty() || ::chdir(options.directory.c_str()) == 0)
      ::execve(program->c_str(), arguments.data(), variables.data());
    const auto code = static_cast<unsigned char>(errno);
    ::_exit(::write(failure.number(), &code, 1) == 1 ? 127 : 126);
  }

  if (options.output == Stream::kLines) output.reset();
  if (options.errors == Stream::kLines) errors.reset();
  try {
    if (options.on_start) options.on_start(child);
    pass_lines(child, readers, options);
  } catch (...) {
    ::kill(child, options.ends_descendants ? SIGTERM : SIGKILL);
    ::waitpid(child, nullptr, 0);
    throw;
  }

  int state = 0;
  while (::waitpid(child, &state, 0) < 0) {
    if (errno != EINTR) fail("lost track of {}: {}", name, std::generic_category().message(errno));
  }
  if (const std::string code = failure.content(); !code.empty()) {
    fail_to_start(name, static_cast<unsigned char>(code.front()));
  }
  ProcessResult result;
  result.signal = WIFSIGNALED(state) ? WTERMSIG(state) : 0;
  result.status = WIFSIGNALED(state) ? 128 + result.signal : WEXITSTATUS(state);
  if (options.output == Stream::kCapture) result.output = output->content();
  if (options.errors == Stream::kCapture) result.errors = errors->content();
  return result;
}

std::optional<fs::path> find_program(const std::string& name) {
  for (const std::string& folder : split(environment("PATH").value_or("/usr/bin:/bin"), ':')) {
    fs::path path = fs::path(folder) / name;
    if (!folder.empty() && ::access(path.c_str(), X_OK) == 0 && fs::is_regular_file(path)) return path;
  }
  return std::nullopt;
}

fs::path executable_path() {
  constexpr std::string_view kReplaced = " (deleted)";
  std::string path = fs::read_symlink(kThisProgram).string();
  if (path.ends_with(kReplaced) && !fs::exists(path)) path.resize(path.size() - kReplaced.size());
  return path;
}

}  // namespace ablate
