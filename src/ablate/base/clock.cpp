#include "ablate/base/clock.h"

#include <array>
#include <chrono>
#include <ctime>

namespace ablate {

double unix_seconds() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string utc_text(double seconds, const char* pattern) {
  const auto whole = static_cast<std::time_t>(seconds);
  std::tm parts{};
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), pattern, ::gmtime_r(&whole, &parts))};
}

}  // namespace ablate
