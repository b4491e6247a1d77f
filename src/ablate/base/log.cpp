#include "ablate/base/log.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <nlohmann/json.hpp>
#include <utility>

#include "ablate/base/caller.h"
#include "ablate/base/json.h"
#include "ablate/base/log_copy.h"
#include "ablate/base/standard_error.h"

namespace ablate {
namespace {

class Console {
 public:
  std::mutex mutex;
  std::vector<const std::string*> bars;
  std::FILE* stream = stderr;
  const bool interactive = ::isatty(STDERR_FILENO) != 0 && environment("TERM") != "dumb";
  bool has_caller = false;

  void tell(const std::string& key, const Json& value) { print(compact_json({{key, value}}) + "\n"); }

  // For a caller, a bar's line is its JSON.
  void tell_bars() {
    std::vector<std::string> live;
    for (const std::string* bar : bars) {
      if (!bar->empty()) live.push_back(*bar);
    }
    print(strf("{{\"bars\":[{}]}}\n", join(live, ",")));
  }

  // Erases the bars, prints `text`, and draws them again below it.
  void print(std::string_view text) {
    std::string output = drawn_ > 0 ? strf("\x1b[{}F\x1b[J", drawn_) : "";
    output += text;
    drawn_ = 0;
    for (const std::string* bar : bars) {
      if (!interactive || bar->empty()) continue;
      output += fit(*bar) + "\n";
      ++drawn_;
    }
    std::fwrite(output.data(), 1, output.size(), stream);
    std::fflush(stream);
  }

 private:
  // A line that wrapped could not be erased by its count.
  std::string fit(const std::string& line) const {
    winsize size{};
    size_t end = ::ioctl(::fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col - 1 : 79;
    while (end > 0 && end < line.size() && is_continuation_byte(line[end])) --end;
    return line.substr(0, end);
  }

  int drawn_ = 0;
};

Console& console() {
  static Console instance;
  return instance;
}

thread_local LogCopy::Receiver copy_receiver;

}  // namespace

double monotonic_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void log_line(LogLevel level, std::string_view message) {
  if (level == LogLevel::kDebug && environment("ABLATE_LOG") != "debug") return;
  if (copy_receiver) copy_receiver(level, message);
  const std::scoped_lock lock(console().mutex);
  const std::string line = strf("{}{}", level == LogLevel::kWarning ? "warning: " : "", message);
  console().has_caller ? console().tell("log", line) : console().print(line + "\n");
}

void answer_to_caller() {
  constexpr const char* kVariable = "ABLATE_CALLER";
  const auto is_parent = [caller = environment(kVariable)] { return caller == std::to_string(::getppid()); };
  ::unsetenv(kVariable);
  if (!is_parent()) return;
  console().has_caller = true;
  // Or a notebook's restart would leave a study that holds the devices.
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (!is_parent()) std::raise(SIGTERM);
}

void tell_caller(const std::string& key, std::string_view value) {
  const std::scoped_lock lock(console().mutex);
  if (console().has_caller) console().tell(key, value);
}

void divert_standard_error(int descriptor) {
  const std::scoped_lock lock(console().mutex);
  std::FILE* copy = ::fdopen(::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "w");
  if (copy == nullptr) return;  // it is closed, so nobody reads it
  console().stream = copy;
  ::dup2(descriptor, STDERR_FILENO);
}

void open_standard_streams() {
  // Each takes the lowest free number.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }
}

// A handler, since the programs that we start would inherit SIG_IGN.
void outlive_closed_pipes() {
  std::signal(SIGPIPE, [](int) {});
}

LogCopy::LogCopy(Receiver receive) : outer_(std::exchange(copy_receiver, std::move(receive))) {}

LogCopy::~LogCopy() { copy_receiver = std::move(outer_); }

void log_quietly(std::string_view message) {
  if (copy_receiver) copy_receiver(LogLevel::kInfo, message);
}

ProgressBar::ProgressBar(std::string label, double total, double done)
    : label_(std::move(label)), total_(total), initial_(done), started_(monotonic_seconds()), shown_(started_) {
  const std::scoped_lock lock(console().mutex);
  console().bars.push_back(&line_);
}

ProgressBar::~ProgressBar() {
  const std::scoped_lock lock(console().mutex);
  std::erase(console().bars, &line_);
  console().has_caller ? console().tell_bars() : console().print("");
}

void ProgressBar::update(double done, std::string_view detail) {
  constexpr int kWidth = 20;
  const std::scoped_lock lock(console().mutex);
  const double now = monotonic_seconds();
  if (now - shown_ < (console().interactive ? 0.1 : console().has_caller ? 0.25 : 15)) return;
  shown_ = now;
  const double share = total_ > 0 ? std::clamp(done / total_, 0.0, 1.0) : 0;
  const auto filled = static_cast<size_t>(share * kWidth);
  std::string rest;
  if (done > initial_ && total_ >= done) {
    rest = strf("  {} left", human_duration((now - started_) * (total_ - done) / (done - initial_)));
  }
  if (!detail.empty()) rest += strf("  {}", detail);
  if (console().has_caller) {
    line_ = compact_json({{"label", label_}, {"share", share}, {"detail", trim(rest)}});
    return console().tell_bars();
  }
  line_ = strf("{:<24} [{:-<{}}] {:3.0f}%{}", label_, std::string(filled, '#'), kWidth, 100 * share, rest);
  console().print(console().interactive ? "" : line_ + "\n");
}

}  // namespace ablate
