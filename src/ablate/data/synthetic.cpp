#include "ablate/data/synthetic.h"

#include <array>
#include <unordered_set>

#include "ablate/data/generated/token_task.h"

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

// After Wang et al. (2022). Every name, place and thing is one token of GPT-2's, so that a pair is equally long.
std::vector<std::string> draw_indirect_object(const Random& random) {
  static constexpr std::array kNames = {"Adam",   "Alice", "Amy",    "Andrew", "Anna",  "Ben",   "Brian",  "Charles",
                                        "Daniel", "David", "Emily",  "Emma",   "Eric",  "Frank", "George", "Grace",
                                        "Helen",  "Henry", "Jack",   "James",  "Jane",  "John",  "Julia",  "Kate",
                                        "Kevin",  "Laura", "Linda",  "Lisa",   "Lucy",  "Mark",  "Martin", "Mary",
                                        "Paul",   "Peter", "Rachel", "Robert", "Sarah", "Simon", "Susan",  "Tom"};
  static constexpr std::array kPlaces = {"beach",  "garden", "hotel", "library", "market",
                                         "museum", "office", "park",  "school",  "station"};
  static constexpr std::array kThings = {"bag", "ball",   "book", "bottle", "cake",
                                         "key", "letter", "map",  "ring",   "ticket"};
  // The two names, the place, the subject and the thing.
  static constexpr std::array kForms = {
      "When {} and {} reached the {}, {} gave a {} to",         "After {} and {} left the {}, {} handed a {} to",
      "While {} and {} waited at the {}, {} passed a {} to",    "Once {} and {} had found the {}, {} gave a {} to",
      "As {} and {} walked through the {}, {} offered a {} to", "Today {} and {} visited the {}. {} brought a {} for"};
  const auto one_of = [&](const auto& words, const char* name) {
    return words.at(random.at(name).below(std::ssize(words)));
  };
  const std::vector<int64_t> order = random.at("names").permutation(std::ssize(kNames));
  const std::array names = {kNames.at(order[0]), kNames.at(order[1])};
  const char* place = one_of(kPlaces, "place");
  const char* thing = one_of(kThings, "thing");
  const auto text = [&](int64_t subject) {
    return format_arguments(one_of(kForms, "form"),
                            fmt::make_format_args(names[0], names[1], place, names.at(subject), thing));
  };
  const int64_t subject = random.at("subject").below(2);
  return {text(subject), names.at(1 - subject), names.at(subject), text(1 - subject)};
}

int64_t total_examples(const DataConfig& config) {
  return config.examples + config.examples / kSyntheticValidationShare + config.examples / kSyntheticTestShare;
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

Examples synthetic_examples(const DataConfig& config) {
  if (config.synthetic == Synthetic::kOrder)
    return generate_order_task(total_examples(config), Random(config.split_seed).at("synthetic"));
  const Table table = synthetic_table(config);
  Examples examples{.source = table.source};
  for (const std::vector<Cell>& row : table.rows)
    examples.all.push_back({.row = examples.size(), .text = row[0].text + " " + row[1].text});
  return examples;
}

Table synthetic_table(const DataConfig& config) {
  if (token_task_of(config))
    reject("this synthetic task has no columns, and its own answers are scored; remove the keys that name columns");
  Table table{.source = "the synthetic task", .columns = {"text", "answer", "wrong_answer", "paired"}};
  const auto add = [&](const std::vector<std::string>& texts) {
    table.rows.emplace_back();
    for (const std::string& text : texts) table.rows.back().push_back({Cell::Kind::kText, text});
    table.lines.push_back(table.size());
  };
  if (config.synthetic == Synthetic::kOrder) {
    table.columns = {"text", "label"};
    for (const Example& example : synthetic_examples(config).all) add({example.text, example.labels.front()});
    return table;
  }
  std::unordered_set<std::string> seen;
  for (uint64_t draw = 0; table.size() < total_examples(config); ++draw) {
    const std::vector<std::string> row = draw_indirect_object(Random(config.split_seed).at("synthetic").at(draw));
    if (seen.insert(row[0]).second) add(row);
  }
  return table;
}

}  // namespace ablate
