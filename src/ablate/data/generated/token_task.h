#pragma once

#include <memory>

#include "ablate/base/random.h"
#include "ablate/data/dataset.h"

// Tasks for a causal language model that are generated as tokens. An example is data.max_length tokens long, and only
// its answers have labels, which need not be the next tokens.
namespace ablate {

class TokenTask {
 public:
  // The ids below kFirstSymbol are the same in each task.
  enum Id : uint8_t { kUnknown, kFiller, kFirstSymbol };

  virtual ~TokenTask() = default;

  // Throws InputError for sizes that do not fit together.
  virtual void check(const KeyLocations& locations) const = 0;
  // Its name and sizes, for the methods paragraph.
  virtual std::string summary() const = 0;
  // The spellings of the ids from kFirstSymbol up to data.vocabulary.
  virtual std::vector<std::string> symbols() const = 0;
  // How many an example has.
  virtual int64_t answers() const = 0;
  // Into an example that is all kFiller and kNoLabel.
  virtual void draw(const Random& random, std::span<int32_t> ids, std::span<int32_t> labels) const = 0;
};

std::unique_ptr<TokenTask> make_recall_task(const DataConfig& config);
std::unique_ptr<TokenTask> make_selective_copy_task(const DataConfig& config);

// Null unless data.synthetic names one.
std::unique_ptr<TokenTask> token_task_of(const DataConfig& config);

// `count` different numbers below `limit`, in random order.
std::vector<int64_t> draw_distinct(const Random& random, int64_t count, int64_t limit);

// Whether it has just the task's tokens, with the same ids.
bool knows_token_task(const Tokenizer& tokenizer, const DataConfig& config);

// The first `count` examples of the test split, however many that has. Throws InputError.
Split token_task_test_split(const DataConfig& config, int64_t count, const KeyLocations& locations);

// The three splits, with `training` examples to train on, none of which is in the others. Throws InputError.
Dataset token_task_dataset(const DataConfig& config, int64_t training, const DataContext& context);

}  // namespace ablate
