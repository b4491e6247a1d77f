#include "ablate/base/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "ablate/base/error.h"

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

int open_stream(Stream stream, int own) {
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
  const Descriptor input(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  const Descriptor output(open_stream(options.output, STDOUT_FILENO));
  const Descriptor errors(open_stream(options.errors, STDERR_FILENO));
  const Descriptor failure(memory_file());

  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  if (child < 0) fail_to_start(name, errno);
  if (child == 0) {
    // Another thread may have held a lock at the fork, so only system calls are safe here.
    if (options.dies_with_parent && ::prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && ::getppid() != parent) ::_exit(1);
    ::dup2(input.number(), STDIN_FILENO);
    ::dup2(output.number(), STDOUT_FILENO);
    ::dup2(errors.number(), STDERR_FILENO);
    ::execve(program->c_str(), arguments.data(), variables.data());
    const auto code = static_cast<unsigned char>(errno);
    ::_exit(::write(failure.number(), &code, 1) == 1 ? 127 : 126);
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
  if (options.output == Stream::kCapture) result.output = output.content();
  if (options.errors == Stream::kCapture) result.errors = errors.content();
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
