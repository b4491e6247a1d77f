#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ablate {

enum class Task : uint8_t { kClassify, kMultilabel, kRegress, kTag, kCausalLm, kMaskedLm };

inline std::vector<std::string> task_names() {
  return {"classify", "multilabel", "regress", "tag", "causal_lm", "masked_lm"};
}

inline std::string task_name(Task task) {
  static const std::vector<std::string> names = task_names();
  return names.at(static_cast<size_t>(task));
}

inline bool is_language_model(Task task) { return task == Task::kCausalLm || task == Task::kMaskedLm; }

// Whether the model answers for each token, not once for the example.
inline bool labels_tokens(Task task) { return task == Task::kTag || is_language_model(task); }

}  // namespace ablate
