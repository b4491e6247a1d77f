#pragma once

#include <string>
#include <vector>

#include "ablate/data/examples.h"

namespace ablate {

// A task's classes, tags or outputs, and how the files refer to them.
struct LabelSet {
  std::vector<std::string> names;
  bool by_index = false;  // the files give positions in `names`
  bool any_case = false;

  // Fills in each example's classes or values. Throws InputError for a label that is not in the set.
  void apply(Examples& examples, const TaskFormat& task) const;
};

// Equal for the spellings of one label, such as 1, 1.0 and true, or Joy and joy.
std::string label_key(std::string_view label);

// From data.labels, or else the training file, in a pretrained head's order when `known` are the same labels.
LabelSet find_labels(const Examples& train, const TaskFormat& task, const DataConfig& config,
                     const KeyLocations& locations, const std::vector<std::string>& known,
                     std::vector<std::string>& warnings);

// For a file that a trained model is to be scored on.
LabelSet model_labels(const Examples& examples, const std::vector<std::string>& names);

}  // namespace ablate
