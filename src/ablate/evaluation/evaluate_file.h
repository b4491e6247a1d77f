#pragma once

#include "ablate/infer/model_input.h"
#include "ablate/tasks/scoring.h"

// `ablate evaluate`: one entry, on one model.
namespace ablate {

struct EvaluateRequest {
  ModelRequest model;
  // Further keys of an entry of `evaluate:`, each with the flag that gave it and its values.
  struct Key {
    std::string name;
    std::string flag;
    std::vector<std::string> values;
  };
  std::vector<Key> keys;
  bool wants_auc = false;  // even with many classes
  bool wants_items = false;
  bool wants_positions = false;
};

struct FileScores {
  int64_t examples = 0;
  std::optional<int64_t> tokens;  // that were scored, where the task labels tokens
  Scores scores;
  std::string items;        // CSV
  std::string by_position;  // JSON, or empty

  std::string json() const;
  std::string table() const;
};

// Throws InputError.
FileScores evaluate_file(const EvaluateRequest& request, const BackendOptions& devices);

}  // namespace ablate
