#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ablate/base/fields.h"
#include "ablate/base/files.h"
#include "ablate/data/config.h"
#include "ablate/data/split.h"
#include "ablate/data/task_format.h"

namespace ablate {

class Tokenizer;

// The part of the training file that is the test split.
struct Fold {
  int64_t index = 0;
  int64_t count = 0;          // 0 without folds
  std::vector<int64_t> rows;  // if they are settled already, ascending
};

struct DataContext {
  KeyLocations locations;
  fs::path folder;                             // what the config's paths are relative to
  std::shared_ptr<const Tokenizer> tokenizer;  // a pretrained model's, if any
  std::vector<std::string> known_labels;       // a pretrained head's; kept if the data has these or their indices
  bool trains = true;                          // without training, data.test alone will do
  Fold fold;
};

struct Dataset {
  TaskFormat task;
  Split train;
  Split validation;
  Split test;                       // may be empty
  std::vector<std::string> labels;  // class, tag or output names; none for a language model
  std::shared_ptr<const Tokenizer> tokenizer;
  std::string digest;                 // SHA-256 of the tokenizer, the splits and the labels
  std::vector<std::string> warnings;  // for the caller to show
  bool synthetic = false;
  std::map<std::string, std::string> files;  // that the rows of train, validation and test are in
  std::map<std::string, int64_t> rows;       // of each of those that is no long text
};

// Reads, splits and tokenizes. No thread outlives the call. Throws InputError.
Dataset load_dataset(const DataConfig& config, const TaskFormat& task, const DataContext& context);

// One file for a trained model, whose `labels` the file may give by name, in any letter case, or by index.
// Warnings go to the log, unless they are to be `kept`. A language model's targets come from the text, whatever
// `with_labels` says.
Split load_examples(const fs::path& path, const DataConfig& config, const TaskFormat& task, const Tokenizer& tokenizer,
                    const std::vector<std::string>& labels, const KeyLocations& locations, bool with_labels,
                    std::vector<std::string>* kept = nullptr);

}  // namespace ablate
