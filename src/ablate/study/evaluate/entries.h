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

// For the methods paragraph: sentences, each after a space.
std::string describe_evaluations(const Study& study);

}  // namespace ablate
