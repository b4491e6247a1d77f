#include "ablate/base/error.h"

#include <algorithm>
#include <numeric>

namespace ablate {
namespace {

// Swapping two neighbours counts as one edit, since it is the commonest typing slip.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> before(b.size() + 1);
  std::vector<size_t> previous(b.size() + 1);
  std::vector<size_t> current(b.size() + 1);
  std::iota(current.begin(), current.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    before.swap(previous);
    previous.swap(current);
    current[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      current[j] = std::min({previous[j] + 1, current[j - 1] + 1, previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        current[j] = std::min(current[j], before[j - 2] + 1);
      }
    }
  }
  return current.back();
}

}  // namespace

std::string Location::str() const { return line > 0 ? file + ":" + std::to_string(line) : file; }

std::string suggest(std::string_view word, const std::vector<std::string>& known) {
  constexpr size_t kLongestCompared = 200;
  constexpr size_t kMostListed = 24;
  const std::string typed = lowercase(word.substr(0, kLongestCompared));
  const std::string* nearest = nullptr;
  size_t least = std::clamp<size_t>(typed.size() / 3, 1, 3) + 1;
  for (const std::string& candidate : known) {
    const size_t distance = edit_distance(typed, lowercase(candidate.substr(0, kLongestCompared)));
    if (distance < least) {
      least = distance;
      nearest = &candidate;
    }
  }
  if (nearest != nullptr) return strf("did you mean '{}'?", *nearest);
  if (known.empty()) return "there is nothing to choose from";
  if (known.size() <= kMostListed) return "choose from " + join(known);
  return strf("choose from {} and {} more", join({known.begin(), known.begin() + kMostListed}),
              known.size() - kMostListed);
}

}  // namespace ablate
