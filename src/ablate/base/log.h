#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ablate/base/text.h"

namespace ablate {

// Everything here writes to standard error, from any thread. ABLATE_LOG=debug shows the debug level.
enum class LogLevel : uint8_t { kDebug, kInfo, kWarning };

void log_line(LogLevel level, std::string_view message);

template <class... Args>
void log_debug(fmt::format_string<Args...> pattern, const Args&... args) {
  log_line(LogLevel::kDebug, format_arguments(pattern.get(), fmt::make_format_args(args...)));
}

template <class... Args>
void log_info(fmt::format_string<Args...> pattern, const Args&... args) {
  log_line(LogLevel::kInfo, format_arguments(pattern.get(), fmt::make_format_args(args...)));
}

template <class... Args>
void log_warning(fmt::format_string<Args...> pattern, const Args&... args) {
  log_line(LogLevel::kWarning, format_arguments(pattern.get(), fmt::make_format_args(args...)));
}

// A bar with the time left. On a terminal the live bars stay below the log; elsewhere each prints a line now and then.
class ProgressBar {
 public:
  // `done` is work finished earlier, which must not count towards the speed.
  ProgressBar(std::string label, double total, double done = 0);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void update(double done, std::string_view detail = {});

 private:
  std::string label_;
  double total_;
  double initial_;
  double started_;
  double shown_;
  std::string line_;
};

// Seconds on a clock that never goes back.
double monotonic_seconds();

}  // namespace ablate
