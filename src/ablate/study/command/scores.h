#pragma once

#include "ablate/base/json.h"
#include "ablate/tasks/scoring.h"

// scores.json, which the user's script writes. A score within another object is named as in validation.accuracy.
namespace ablate {

// Reads JSON as Python writes it, with NaN and Infinity, which become null. Throws InputError naming `file`.
Json parse_script_json(std::string_view bytes, const std::string& file);

// All the numbers and nulls in it. Throws InputError if it is no object.
Scores script_scores(const Json& written, const std::string& file);

// Which of the scores a run must have: the metric, or for a run of `tune` its counterpart on validation. A script that
// names no split has only one, so there it is the metric too. Throws InputError, which says what the file has instead.
std::string required_score(const Scores& scores, const std::string& metric, bool is_tuning, const std::string& file);

// "loss" for val_loss, and likewise for any name that says it is a score on validation.
std::optional<std::string> validated_metric(const std::string& name);

// A script's metrics.csv or speed.csv, with the columns named as a run of ablate's names them. `text` ends with a line
// break. Throws InputError if it has no steps.
std::string script_table(const std::string& text, const std::string& file);

}  // namespace ablate
