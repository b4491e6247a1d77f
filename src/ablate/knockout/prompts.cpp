#include "ablate/knockout/prompts.h"

#include <algorithm>

#include "ablate/data/cleaning/cleaning.h"

namespace ablate {
namespace {

constexpr EncodeOptions kBare = {.add_special = false};

void append(Split& split, const Encoding& encoding, int64_t row) {
  split.ids.insert(split.ids.end(), encoding.ids.begin(), encoding.ids.end());
  split.roles.insert(split.roles.end(), encoding.roles.begin(), encoding.roles.end());
  split.types.insert(split.types.end(), encoding.types.begin(), encoding.types.end());
  split.offsets.push_back(std::ssize(split.ids));
  split.rows.push_back(row);
}

int64_t column_of(const Knockout& knockout, const Table& table, const std::string& key, const std::string& name) {
  return table.column(name, knockout.spelled(key), knockout.locations.of(key));
}

std::string cleaned_text(const PatchingReader& reader, const Table& table, int64_t row, int64_t column) {
  std::string text = text_in(table, row, column);
  clean_text(text, reader.data.clean);
  return text;
}

class Prompt {
 public:
  Prompt(const Knockout& knockout, const PatchingReader& reader, std::string text, Location where)
      : knockout_(knockout),
        tokenizer_(reader.tokenizer),
        masked_(reader.model.task().masked),
        text_(std::move(text)),
        where_(std::move(where)) {
    masked_ ? encode_masked() : encode_causal();
    if (std::ssize(encoding_.ids) > reader.data.max_length) {
      reject_at(where_, "the prompt has {} tokens, and the most is {} (data.max_length); shorten it",
                encoding_.ids.size(), reader.data.max_length);
    }
  }

  const Encoding& encoding() const { return encoding_; }
  int64_t read_at() const { return read_at_; }

  // The one token that the tokenizer gives the answer where it stands in the prompt.
  int32_t token_of(const std::string& answer) const {
    const std::vector<int32_t> prompt = tokenizer_.encode(text_, kBare).ids;
    const auto gap = masked_ ? std::ranges::find(prompt, *tokenizer_.special().mask) : prompt.end();
    const std::span before(prompt.begin(), gap);
    const std::span after(masked_ ? gap + 1 : gap, prompt.end());
    const std::vector<int32_t> whole = tokenizer_.encode(answered(answer), kBare).ids;
    if (whole.size() <= before.size() + after.size() ||
        !std::ranges::equal(before, std::span(whole).first(before.size())) ||
        !std::ranges::equal(after, std::span(whole).last(after.size()))) {
      reject_at(where_,
                "the answer '{}' gives no token of its own: it is empty or merges with the prompt; change either",
                answer);
    }
    const auto tokens = std::span(whole).subspan(before.size(), whole.size() - before.size() - after.size());
    if (tokens.size() > 1) {
      std::vector<std::string> pieces;
      for (const int32_t id : tokens) pieces.push_back("'" + tokenizer_.decode({&id, 1}) + "'");
      reject_at(where_, "the answer '{}' is {} tokens ({}); choose an answer of one token{}", answer, tokens.size(),
                join(pieces),
                masked_ || !knockout_.config.leading_space
                    ? ""
                    : strf(", or if no space precedes it set {} to false", knockout_.spelled("leading_space")));
    }
    if (tokens[0] == tokenizer_.special().unknown && trim(answer) != tokenizer_.token(tokens[0]))
      reject_at(where_, "the answer '{}' is not in the model's vocabulary; choose another", answer);
    return tokens[0];
  }

 private:
  std::string mask_text() const { return std::string(tokenizer_.token(tokenizer_.special().mask.value())); }

  std::string answered(const std::string& answer) const {
    if (masked_) return std::string(text_).replace(text_.find(mask_text()), mask_text().size(), answer);
    return text_ + (knockout_.config.leading_space && !answer.starts_with(' ') ? " " : "") + answer;
  }

  void encode_masked() {
    encoding_ = tokenizer_.encode(text_);
    const int32_t mask = tokenizer_.special().mask.value();
    if (const auto count = std::ranges::count(encoding_.ids, mask);
        count != 1 || text_.find(mask_text()) == std::string::npos)
      reject_at(where_, "the prompt has {} {} tokens; write exactly one, where the answer belongs", count, mask_text());
    read_at_ = std::ranges::find(encoding_.ids, mask) - encoding_.ids.begin();
  }

  void encode_causal() {
    if (knockout_.config.leading_space) text_.erase(text_.find_last_not_of(' ') + 1);
    const std::vector<int32_t> bare = tokenizer_.encode(text_, kBare).ids;
    if (bare.empty()) reject_at(where_, "the prompt is empty; fix the row");
    // The answer follows the prompt, not a token that the tokenizer adds to end a text.
    encoding_ = tokenizer_.encode(text_);
    const auto length = std::ranges::find_end(encoding_.ids, bare).end() - encoding_.ids.begin();
    encoding_.ids.resize(length);
    encoding_.roles.resize(length);
    encoding_.types.resize(length);
    read_at_ = length - 1;
  }

  const Knockout& knockout_;
  const Tokenizer& tokenizer_;
  bool masked_;
  std::string text_;
  Location where_;
  Encoding encoding_;
  int64_t read_at_ = 0;
};

}  // namespace

const std::string& text_in(const Table& table, int64_t row, int64_t column) {
  const Cell& cell = table.rows.at(row).at(column);
  if (cell.kind != Cell::Kind::kText)
    reject_at(table.where(row), "the column '{}' holds no text; fix the row", table.columns[column]);
  return cell.text;
}

void read_prompts(const Knockout& knockout, const PatchingReader& reader, const Table& table, bool answered,
                  PatchingData& patching) {
  const KnockoutConfig& config = knockout.config;
  const int64_t texts = table.columns.size() == 1
                            ? 0
                            : table.column(reader.data.text, "data.text", reader.data_locations.of("data.text"));
  const int64_t answers = answered ? column_of(knockout, table, "answer", config.answer) : -1;
  const int64_t wrong =
      answered && !config.wrong_answer.empty() ? column_of(knockout, table, "wrong_answer", config.wrong_answer) : -1;
  Split prompts;
  for (const int64_t row : patching.split.rows) {
    const Prompt prompt(knockout, reader, cleaned_text(reader, table, row, texts), table.where(row));
    const int64_t read_at = prompts.offsets.back() + prompt.read_at();
    append(prompts, prompt.encoding(), row);
    prompts.token_labels.resize(prompts.ids.size(), kNoLabel);
    if (answers >= 0) prompts.token_labels[read_at] = prompt.token_of(text_in(table, row, answers));
    if (wrong < 0) continue;
    patching.wrong_answers.push_back(prompt.token_of(text_in(table, row, wrong)));
    if (patching.wrong_answers.back() == prompts.token_labels[read_at])
      reject_at(table.where(row), "the answer and the wrong answer are the same token; fix the row");
  }
  patching.split = std::move(prompts);
}

void read_paired(const Knockout& knockout, const PatchingReader& reader, const Table& table, PatchingData& patching) {
  const DataConfig& data = reader.data;
  const int64_t column = column_of(knockout, table, "paired", knockout.config.paired);
  const int64_t second = data.text_pair.empty() ? -1
                                                : table.column(data.text_pair, "data.text_pair",
                                                               reader.data_locations.of("data.text_pair"));
  const auto encode = [&](int64_t row) {
    const std::string text = cleaned_text(reader, table, row, column);
    if (!knockout.config.answer.empty()) return Prompt(knockout, reader, text, table.where(row)).encoding();
    const EncodeOptions options{.max_length = data.max_length};
    return second < 0 ? reader.tokenizer.encode(text, options)
                      : reader.tokenizer.encode_pair(text, cleaned_text(reader, table, row, second), options);
  };
  for (int64_t example = 0; example < patching.split.size(); ++example) {
    const int64_t row = patching.split.rows.at(example);
    append(patching.paired, encode(row), row);
    if (patching.paired.length(example) == patching.split.length(example)) continue;
    reject_at(table.where(row),
              "the text has {} tokens and its pair has {}; patching goes token by token, so make them equally long",
              patching.split.length(example), patching.paired.length(example));
  }
}

}  // namespace ablate
