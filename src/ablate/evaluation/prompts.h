#pragma once

#include "ablate/evaluation/item_file.h"

// How lm-evaluation-harness makes an item's context: a description, some solved examples, and the question.
namespace ablate {

// The keys of every entry whose rows are such items.
struct ItemKeys {
  void describe(Fields& fields);

  FileKeys file;
  int64_t limit = 0;
  std::string target_delimiter = " ";
};

enum class FewShotSampler : uint8_t { kRandom, kFirstN };

struct PromptKeys {
  void describe(Fields& fields);

  // Gives each row of a file its answers. The items have their own questions as contexts.
  using AnswerReader = std::function<void(const ItemFile& file, std::vector<PromptedItem>& items)>;
  // The items that are scored, with their whole contexts. `columns` are those that `add_answers` reads.
  // Throws InputError.
  std::vector<PromptedItem> read(const ItemKeys& keys, const std::vector<std::string>& columns,
                                 const AnswerReader& add_answers, const EvaluationContext& context) const;
  // For the methods paragraph: "zero-shot"
  std::string shots_in_words() const;

  std::string text;
  std::string prompt;
  std::string description;
  int64_t num_fewshot = 0;
  std::string fewshot_data;
  FewShotSampler fewshot_sampler = FewShotSampler::kRandom;
  int64_t fewshot_seed = 1234;
  std::string fewshot_delimiter = "\n\n";
};

}  // namespace ablate
