#include "ablate/data/synthetic.h"

#include <unordered_set>

namespace ablate {
namespace {

// Each fact is spread over several tokens. With one token a fact, a small model stays at chance for hundreds of steps.
Example draw_example(const Random& random) {
  constexpr std::string_view kCapitals = "ABCD";
  constexpr std::string_view kFillers = "kmnpqr";
  const std::vector<int64_t> capitals = random.at("capitals").permutation(std::ssize(kCapitals));
  const int64_t pointer = random.at("pointer").below(2);
  const int64_t repeats = 3 + random.at("repeats").below(2);
  const int64_t length = 11 + random.at("length").below(5);

  std::string text = std::string(repeats, kCapitals[capitals[0]]) + std::string(repeats, kCapitals[capitals[1]]);
  for (uint64_t i = 0; std::ssize(text) < length; ++i) {
    const char extra = i < 3 ? "12"[pointer] : kFillers[random.at("filler").at(i).below(std::ssize(kFillers))];
    text.insert(text.begin() + random.at("place").at(i).below(std::ssize(text) + 1), extra);
  }
  return {.text = std::move(text), .labels = {std::string(1, kCapitals[capitals[pointer]])}};
}

}  // namespace

Examples generate_order_task(int64_t count, const Random& random) {
  Examples examples{.source = "the synthetic task"};
  std::unordered_set<std::string> seen;
  for (uint64_t draw = 0; examples.size() < count; ++draw) {
    Example example = draw_example(random.at(draw));
    example.row = examples.size();
    if (seen.insert(example.text).second) examples.all.push_back(std::move(example));
  }
  return examples;
}

}  // namespace ablate
