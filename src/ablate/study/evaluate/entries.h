#pragma once

#include <memory>

#include "ablate/study/evaluate/records.h"

namespace ablate {

class Scorer;
struct Architecture;
struct Study;

// An entry of `evaluate:`, with its data read, and checked against every variant.
struct StudyEvaluation {
  EvaluationListing listing;
  // By variant. Those that tokenize alike share a scorer.
  std::vector<std::shared_ptr<const Scorer>> scorers;
  std::vector<std::shared_ptr<const Architecture>> models;  // at the entry's length
};

// These two throw InputError. The first reads no data, and the second needs the study's variants.
void check_evaluation_keys(const Study& study);
void load_evaluations(Study& study);

// Whether the name is written as ENTRY.METRIC.
bool is_entry_metric(const std::string& name);
// The study's own metric, or roc_auc if compare.also names that, since a run with many classes has it only when asked.
std::string metric_to_record(const Study& study);

// Gives the outline its further metrics, the entries' methods, and an entry's metric if compare.metric names one.
void add_further_metrics(const Study& study, StudyOutcome& outline);

}  // namespace ablate
