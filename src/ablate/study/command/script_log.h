#pragma once

#include <array>
#include <deque>

#include "ablate/study/command/secrets.h"
#include "ablate/tracking/log_file.h"

namespace ablate {

// What a script prints, on its way to the run's log, without secrets. Of a bar that draws itself again and again,
// the last state is kept.
class ScriptLog {
 public:
  explicit ScriptLog(LogFile& file) : file_(file) {}

  // As ProcessOptions::on_line gives it.
  void add(std::string_view piece, bool is_of_errors);
  // The last lines, each after a line break and safe for a terminal.
  std::string end();
  // The last that went to standard error, which usually names a crash's cause.
  const std::string& last_error() const { return last_error_; }

 private:
  void write(std::string_view line, bool is_of_errors);

  LogFile& file_;
  EnvironmentSecrets secrets_;
  std::array<std::string, 2> drawn_;  // on each stream, what ended with a carriage return
  std::deque<std::string> last_;
  std::string last_error_;
};

}  // namespace ablate
