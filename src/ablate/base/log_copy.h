#pragma once

#include <functional>

#include "ablate/base/log.h"

namespace ablate {

// While it lives, what this thread logs also goes to `receive`.
class LogCopy {
 public:
  using Receiver = std::function<void(LogLevel level, std::string_view message)>;

  explicit LogCopy(Receiver receive);
  LogCopy(const LogCopy&) = delete;
  LogCopy& operator=(const LogCopy&) = delete;
  ~LogCopy();

 private:
  Receiver outer_;
};

// For what is worth keeping, but would crowd the terminal: only this thread's copy gets it.
void log_quietly(std::string_view message);

}  // namespace ablate
