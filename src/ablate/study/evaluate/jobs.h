#pragma once

#include <set>

#include "ablate/study/plan/run_memory.h"
#include "ablate/study/run/supervisor.h"

namespace ablate {

// The entries of `evaluate:` that finished runs still lack. `wanted` has variants by index, each with some seeds.
Jobs evaluation_jobs(const Study& study, const std::map<size_t, std::set<int64_t>>& wanted, Store& store);

struct EvaluationPlan {
  std::string name;
  std::string kind;
  int64_t examples = 0;
  int64_t runs_left = 0;
  int64_t variants_left = 0;  // that have such runs; each compiles its own programs
  double flops = 0;           // roughly, of those runs
  CompiledPlan compiled;
};

// One for each of the study's. It counts the runs that are still to be trained too, and compiles nothing.
std::vector<EvaluationPlan> plan_evaluations(const Study& study, const Store& store);

// The programs that the entry compiles for a variant.
std::vector<PlannedProgram> evaluation_programs(const Study& study, const StudyEvaluation& entry, size_t variant,
                                                Platform platform);

}  // namespace ablate
