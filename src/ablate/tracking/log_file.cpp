#include "ablate/tracking/log_file.h"

#include <algorithm>
#include <array>
#include <ctime>

namespace ablate {
namespace {

std::string key_in(const std::string& folder) { return folder.empty() ? "run.log" : folder + "/run.log"; }

std::string whole_lines(std::string text) {
  text.resize(text.rfind('\n') + 1);
  return text;
}

std::string timestamp() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%T", ::gmtime_r(&now.tv_sec, &parts));
  return strf("{}.{:03}Z", text.data(), now.tv_nsec / 1'000'000);
}

}  // namespace

LogFile::LogFile(Store& store, const std::string& folder)
    : journal_(store, key_in(folder), whole_lines(store.read(key_in(folder)).value_or(""))) {}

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
