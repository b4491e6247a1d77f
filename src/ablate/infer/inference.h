#pragma once

#include "ablate/infer/model_input.h"
#include "ablate/tasks/scoring.h"

// What a trained model says about a file.
namespace ablate {

// Takes whole lines of JSON Lines, in the order of the file's rows.
using LineSink = std::function<void(std::string_view)>;

void tokenize_file(const ModelRequest& request, const LineSink& sink);
void predict_file(const ModelRequest& request, const BackendOptions& devices, const LineSink& sink);

struct FileScores {
  int64_t examples = 0;
  std::optional<int64_t> tokens;  // that were scored, where the task labels tokens
  Scores scores;

  std::string json() const;
  std::string table() const;
};

// With many classes, AUC is left out unless `wants_auc`.
FileScores evaluate_file(const ModelRequest& request, const BackendOptions& devices, bool wants_auc);

}  // namespace ablate
