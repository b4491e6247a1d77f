#include "ablate/study/command/script_log.h"

#include <utility>

#include "ablate/report/format.h"

namespace ablate {

void ScriptLog::add(std::string_view piece, bool is_of_errors) {
  std::string& drawn = drawn_.at(is_of_errors ? 1 : 0);
  const std::string_view text = piece.substr(0, piece.find_first_of("\r\n"));
  if (!text.empty()) drawn = text;
  if (!piece.ends_with('\r')) write(secrets_.hide(std::exchange(drawn, {})), is_of_errors);
}

void ScriptLog::write(std::string_view line, bool is_of_errors) {
  constexpr size_t kLines = 15;
  constexpr size_t kLongest = 300;
  file_.write_output(line);
  if (trim(line).empty()) return;
  last_.push_back(printable(line.substr(0, kLongest)));
  if (is_of_errors) last_error_ = trim(last_.back());
  if (last_.size() > kLines) last_.pop_front();
}

std::string ScriptLog::end() {
  for (const bool is_of_errors : {false, true}) {
    if (!drawn_.at(is_of_errors ? 1 : 0).empty()) add("\n", is_of_errors);
  }
  std::string text;
  for (const std::string& line : last_) text += "\n  | " + line;
  return text;
}

}  // namespace ablate
