#include "ablate/tracking/log_file.h"

#include <algorithm>
#include <array>

#include "ablate/base/clock.h"

namespace ablate {
namespace {

constexpr const char* kName = "run.log";

std::string whole_lines(std::string text) {
  text.resize(text.rfind('\n') + 1);
  return text;
}

std::string timestamp() {
  const double now = unix_seconds();
  return strf("{}.{:03}Z", utc_text(now, "%FT%T"), static_cast<int64_t>(now * 1000) % 1000);
}

}  // namespace

LogFile::LogFile(Store& store, const std::string& folder)
    : journal_(store, key_under(folder, kName), whole_lines(store.read(key_under(folder, kName)).value_or(""))) {}

void LogFile::write(LogLevel level, std::string_view message) {
  constexpr std::array kNames = {"DEBUG", "INFO", "WARNING"};
  write_line(kNames.at(static_cast<size_t>(level)), message);
}

void LogFile::write_line(std::string_view level, std::string_view message) {
  std::string line = strf("{} {} {}", timestamp(), level, message);
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
  journal_.append(line + "\n");
}

}  // namespace ablate
