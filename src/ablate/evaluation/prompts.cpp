#include "ablate/evaluation/prompts.h"

#include <algorithm>

#include "ablate/base/hash.h"
#include "ablate/evaluation/python_random.h"

namespace ablate {
namespace {

// Texts, with a column's value between each two.
struct PromptTemplate {
  std::vector<std::string> texts = {""};
  std::vector<std::string> columns;
  std::string key = "prompt";
};

PromptTemplate parse_prompt(std::string_view rest, const EvaluationContext& context) {
  PromptTemplate parsed;
  while (!rest.empty()) {
    const bool is_doubled = rest.starts_with("{{") || rest.starts_with("}}");
    if (is_doubled || (rest.front() != '{' && rest.front() != '}')) {
      parsed.texts.back() += rest.front();
      rest.remove_prefix(is_doubled ? 2 : 1);
      continue;
    }
    const size_t end = rest.find('}');
    if (end == 0 || end == std::string_view::npos)
      reject_at(context.at("prompt"), "{} has a lone brace; close it, or write it twice", context.key("prompt"));
    parsed.columns.emplace_back(trim(rest.substr(1, end - 1)));
    parsed.texts.emplace_back();
    rest.remove_prefix(end + 1);
  }
  if (parsed.columns.empty()) {
    reject_at(context.at("prompt"), "{} names no column; put one in single braces, as in \"Q: {{question}}\\nA:\"",
              context.key("prompt"));
  }
  return parsed;
}

PromptTemplate template_of(const PromptKeys& keys, const EvaluationContext& context) {
  if (!context.locations.has("prompt")) return {{"", ""}, {keys.text.empty() ? "text" : keys.text}, "text"};
  if (context.locations.has("text"))
    reject_at(context.at("text"), "{} names its own columns; remove {}", context.key("prompt"), context.key("text"));
  return parse_prompt(keys.prompt, context);
}

void refuse_idle_fewshot_keys(const PromptKeys& keys, const EvaluationContext& context) {
  for (const char* key : {"fewshot_data", "fewshot_sampler", "fewshot_seed", "fewshot_delimiter"}) {
    if (keys.num_fewshot == 0 && context.locations.has(key))
      reject_at(context.at(key), "{} has no effect without {}; set that", context.key(key), context.key("num_fewshot"));
  }
  if (keys.fewshot_sampler == FewShotSampler::kFirstN && context.locations.has("fewshot_seed"))
    reject_at(context.at("fewshot_seed"), "{} has no effect on first_n; remove it", context.key("fewshot_seed"));
}

std::vector<PromptedItem> items_in(const ItemFile& file, const PromptTemplate& prompt,
                                   const PromptKeys::AnswerReader& add_answers) {
  std::vector<int64_t> columns;
  columns.reserve(prompt.columns.size());
  for (const std::string& name : prompt.columns) columns.push_back(file.column(name, prompt.key));
  std::vector<PromptedItem> items;
  for (int64_t row = 0; row < file.table().size(); ++row) {
    std::string& question = items.emplace_back(file.item(row)).context = prompt.texts.front();
    for (size_t i = 0; i < columns.size(); ++i) question += file.text(row, columns[i]) + prompt.texts[i + 1];
  }
  add_answers(file, items);
  return items;
}

// Equal for rows that are equal in every column.
std::vector<std::string> row_digests(const Table& table) {
  std::vector<std::string> digests;
  digests.reserve(table.rows.size());
  for (const std::vector<Cell>& row : table.rows) {
    Sha256 hash;
    for (const Cell& cell : row) {
      hash.field(cell.text).field(std::to_string(cell.items.size()));
      for (const std::string& item : cell.items) hash.field(item);
    }
    digests.push_back(hash.hex());
  }
  return digests;
}

// Picks the solved examples for one item after another.
class FewShotPicker {
 public:
  // `digests` are those of the pool's rows if they are the items themselves, and else none.
  FewShotPicker(const PromptKeys& keys, int64_t pool, std::vector<std::string> digests,
                const EvaluationContext& context)
      : keys_(keys),
        pool_(pool),
        digests_(std::move(digests)),
        context_(context),
        random_(static_cast<uint32_t>(keys.fewshot_seed)) {}

  std::vector<int64_t> pick(int64_t row) {
    const int64_t count = keys_.num_fewshot;
    switch (keys_.fewshot_sampler) {
      case FewShotSampler::kFirstN: return others(row, count);
      case FewShotSampler::kRandom: break;
    }
    // One more is drawn, in case the item itself is among them.
    const int64_t drawn = digests_.empty() ? count : count + 1;
    require(pool_ - (drawn - count));
    std::vector<int64_t> chosen = random_.sample(pool_, drawn);
    std::erase_if(chosen, [&](int64_t other) { return gives_away(other, row); });
    if (std::ssize(chosen) < count) {
      const std::vector<int64_t> left = others(row, pool_);
      chosen = random_.sample(std::ssize(left), count);
      for (int64_t& index : chosen) index = left[index];
    }
    chosen.resize(count);
    return chosen;
  }

 private:
  bool gives_away(int64_t other, int64_t row) const { return !digests_.empty() && digests_[other] == digests_[row]; }

  std::vector<int64_t> others(int64_t row, int64_t most) const {
    std::vector<int64_t> rows;
    for (int64_t other = 0; other < pool_ && std::ssize(rows) < most; ++other) {
      if (!gives_away(other, row)) rows.push_back(other);
    }
    require(std::ssize(rows));
    return rows;
  }

  void require(int64_t available) const {
    if (available >= keys_.num_fewshot) return;
    reject_at(context_.at("num_fewshot"), "{} is {}, but there are only {} to show; lower it, or set {}",
              context_.key("num_fewshot"), keys_.num_fewshot, count_of(available, "other row"),
              context_.key("fewshot_data"));
  }

  const PromptKeys& keys_;
  int64_t pool_;
  std::vector<std::string> digests_;
  const EvaluationContext& context_;
  PythonRandom random_;
};

}  // namespace

void ItemKeys::describe(Fields& fields) {
  file.describe(fields);
  fields.add("limit", limit, "score only so many items, from the file's start; 0 is all");
  fields.add("target_delimiter", target_delimiter, "what comes before each choice, continuation or sentence");
}

void PromptKeys::describe(Fields& fields) {
  fields.add("text", text, kTextKeyDoc);
  fields.add("prompt", prompt, "in place of text: the question, with columns' names in braces");
  fields.add("description", description, "what each prompt begins with, before any examples");
  fields.add("num_fewshot", num_fewshot, "how many solved examples come before each question", {0, 1000});
  fields.add("fewshot_data", fewshot_data, "the file of those examples; by default the other rows of data");
  fields.choice("fewshot_sampler", fewshot_sampler, {"random", "first_n"},
                "whether each question draws its own examples, or all get the file's first");
  fields.add("fewshot_seed", fewshot_seed, "seeds those draws, for all runs alike", {0, 4294967295.0});
  fields.add("fewshot_delimiter", fewshot_delimiter, "what follows each example");
}

std::vector<PromptedItem> PromptKeys::read(const ItemKeys& keys, const std::vector<std::string>& columns,
                                           const AnswerReader& add_answers, const EvaluationContext& context) const {
  refuse_idle_fewshot_keys(*this, context);
  const PromptTemplate question = template_of(*this, context);
  std::vector<std::string> expected = question.columns;
  expected.insert(expected.end(), columns.begin(), columns.end());
  const ItemFile file(keys.file.data, "data", keys.file, expected, context);
  std::vector<PromptedItem> items = items_in(file, question, add_answers);

  std::vector<PromptedItem> pool;
  std::vector<std::string> digests;
  if (num_fewshot > 0) {
    const ItemFile solved =
        fewshot_data.empty() ? file : ItemFile(fewshot_data, "fewshot_data", keys.file, expected, context);
    pool = items_in(solved, question, add_answers);
    // By their contents, since one file has many names.
    digests = row_digests(solved.table());
    if (digests != row_digests(file.table())) digests.clear();
  }
  if (keys.limit > 0 && keys.limit < std::ssize(items)) items.resize(keys.limit);
  FewShotPicker picker(*this, std::ssize(pool), std::move(digests), context);
  for (PromptedItem& item : items) {
    std::string opening = description;
    for (const int64_t row : num_fewshot > 0 ? picker.pick(item.row) : std::vector<int64_t>()) {
      const PromptedItem& example = pool[row];
      opening += example.context + keys.target_delimiter + example.answers[example.right] + fewshot_delimiter;
    }
    item.context.insert(0, opening);
  }
  return items;
}

std::string PromptKeys::shots_in_words() const {
  if (num_fewshot == 0) return "zero-shot";
  const std::string pool = fewshot_data.empty() ? "its other rows" : short_file_name(fewshot_data);
  switch (fewshot_sampler) {
    case FewShotSampler::kFirstN: return strf("{}-shot, with the first of {} as examples", num_fewshot, pool);
    case FewShotSampler::kRandom: break;
  }
  return strf("{}-shot, with examples drawn for each item from {} (seed {})", num_fewshot, pool, fewshot_seed);
}

}  // namespace ablate
