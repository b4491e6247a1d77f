#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ablate/data/config.h"
#include "ablate/data/task.h"

namespace ablate {

// A row of a file, before tokenizing.
struct Example {
  int64_t row = 0;
  int64_t line = 0;
  std::string text;  // for tag, the words with spaces between them
  std::string pair;
  std::vector<std::string> words;
  std::vector<std::string> labels;  // as written: a class, a tag for each word, a list, or a cell for each column

  // The labels as numbers, once a LabelSet has been applied.
  std::vector<int32_t> classes;
  std::vector<float> values;
};

struct Examples {
  std::string source;
  std::vector<Example> all;
  bool pairs = false;
  bool long_text = false;                  // `all` is one example: the whole text
  std::vector<std::string> label_columns;  // regress, and multilabel with a column for each output

  int64_t size() const { return static_cast<int64_t>(all.size()); }
  Location where(const Example& example) const { return {source, example.line}; }
  Examples subset(const std::vector<int64_t>& indices) const;
};

struct ExampleRequest {
  Task task = Task::kClassify;
  bool with_labels = true;
  std::vector<std::string> outputs;  // the model's labels, if known: they may name the label columns
};

// Picks the config's columns out of a file, and applies data.missing. There is at least one example.
Examples read_examples(const fs::path& path, const DataConfig& config, const ExampleRequest& request,
                       const Origins& origins, std::vector<std::string>& warnings);

}  // namespace ablate
