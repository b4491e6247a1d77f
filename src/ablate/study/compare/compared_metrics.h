#pragma once

#include <map>

#include "ablate/study/compare/compare_runs.h"

namespace ablate {

struct MetricColumn {
  std::string name;  // as the header has it
  bool higher_is_better = true;
};

// The columns that the flags name, and which way each is better.
struct ComparedMetrics {
  // Throws InputError.
  ComparedMetrics(const CompareRequest& request, const Table& table);

  MetricColumn main;
  std::map<std::string, MetricColumn> by_setting;
  std::vector<MetricColumn> also;
  std::vector<int64_t> columns;       // of all those
  std::vector<std::string> warnings;  // of directions that were not given, and may be wrong
};

}  // namespace ablate
