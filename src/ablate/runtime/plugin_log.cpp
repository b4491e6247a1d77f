#include "ablate/runtime/plugin_log.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <cstring>

#include "ablate/base/error.h"
#include "ablate/base/log.h"
#include "ablate/base/standard_error.h"

namespace ablate {
namespace {

constexpr const char* kLogLevelVariable = "TF_CPP_MIN_LOG_LEVEL";
constexpr const char* kErrorsOnly = "2";

// The message of a line such as "E0102 03:04:05.678 99 file.cc:12] message", which is Abseil's form.
std::optional<std::string> plugin_message_in(std::string_view line) {
  const size_t end = line.find("] ");
  if (end == std::string_view::npos || end < 5 || (line[0] != 'E' && line[0] != 'F')) return std::nullopt;
  if (!std::ranges::all_of(line.substr(1, 4), [](unsigned char c) { return std::isdigit(c) != 0; }))
    return std::nullopt;
  return std::string(trim(line.substr(end + 2)));
}

}  // namespace

void limit_plugin_logs() { ::setenv(kLogLevelVariable, kErrorsOnly, 0); }

PluginLog::PluginLog()
    : writer_(::memfd_create("plugin-log", MFD_CLOEXEC)),
      reader_(::open(strf("/proc/self/fd/{}", writer_).c_str(), O_RDONLY | O_CLOEXEC)) {
  if (reader_ < 0) fail("cannot keep the plugin's log: {}", std::strerror(errno));
  ::fcntl(writer_, F_SETFL, O_APPEND);
}

PluginLog::~PluginLog() {
  ::close(reader_);
  ::close(writer_);
}

void PluginLog::capture() const {
  if (environment(kLogLevelVariable).value_or(kErrorsOnly) == kErrorsOnly) divert_standard_error(writer_);
}

std::vector<std::string> PluginLog::take() const {
  std::string text;
  std::array<char, 4096> block{};
  for (ssize_t count = 0; (count = ::read(reader_, block.data(), block.size())) > 0;) text.append(block.data(), count);
  std::vector<std::string> lines = split(text, '\n');
  std::erase_if(lines, [](const std::string& line) {
    return line.empty() || line.starts_with("WARNING: All log messages before absl");
  });
  return lines;
}

std::string PluginLog::explain(const std::string& failure) const {
  constexpr size_t kMostErrors = 2;
  // An error can hold a whole program.
  constexpr size_t kMostLines = 40;
  constexpr size_t kLongestLine = 400;
  const std::vector<std::string> lines = take();
  std::vector<std::string> errors;
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string line = lines[i].substr(0, kLongestLine);
    if (i + kMostLines >= lines.size()) log_info("{}", line);
    const auto message = plugin_message_in(line);
    if (message && (errors.empty() || *message != errors.back())) errors.push_back(*message);
    if (errors.size() > kMostErrors) errors.erase(errors.begin());
  }
  return errors.empty() ? failure : strf("{} (XLA had logged: {})", failure, join(errors, "; "));
}

void PluginLog::dismiss() const {
  for (const std::string& line : take()) log_line(plugin_message_in(line) ? LogLevel::kDebug : LogLevel::kInfo, line);
}

}  // namespace ablate
