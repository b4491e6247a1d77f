#include "ablate/study/compare/compared_metrics.h"

#include <algorithm>

#include "ablate/data/readers/readers.h"
#include "ablate/stats/direction.h"

namespace ablate {
namespace {

std::string take_column(const std::string& name, const std::string& flag, const Table& table,
                        std::vector<int64_t>& columns) {
  const int64_t column = table.column(std::string(trim(name)), name, {flag});
  const std::string folded = fold_column_name(table.columns[column]);
  if (folded == "variant" || folded == "seed" || folded == "setting" || folded == "fold")
    reject("{}: the column '{}' says which run a row is; name a column of results", flag, table.columns[column]);
  columns.push_back(column);
  return table.columns[column];
}

// NAME, NAME:lower or NAME:higher. A bare name must leave no doubt.
MetricColumn take_directed(const std::string& text, const std::string& flag, const Table& table,
                           std::vector<int64_t>& columns) {
  const bool is_directed = text.ends_with(":lower") || text.ends_with(":higher");
  const std::string name = take_column(is_directed ? text.substr(0, text.rfind(':')) : text, flag, table, columns);
  const std::optional<bool> higher = is_directed ? text.ends_with(":higher") : higher_is_better_by_name(name);
  if (!higher) reject("{0}: which way is {1} better? Write {1}:higher or {1}:lower", flag, name);
  return {name, *higher};
}

}  // namespace

ComparedMetrics::ComparedMetrics(const CompareRequest& request, const Table& table) {
  if (request.lower_is_better && request.higher_is_better)
    reject("--lower-is-better and --higher-is-better contradict each other; drop one");
  main.name = take_column(request.metric, "--metric", table, columns);
  main.higher_is_better = !request.lower_is_better;
  if (!request.lower_is_better && !request.higher_is_better && higher_is_better_by_name(main.name) == false) {
    warnings.push_back(strf("a higher {} counts as better here; if lower is, add --lower-is-better", main.name));
  }
  for (const std::string& text : request.metric_of) {
    const size_t equals = text.rfind('=');
    if (equals == std::string::npos) reject("--metric-of {}: give SETTING=NAME, as in sts=pearson", text);
    by_setting[text.substr(0, equals)] = take_directed(text.substr(equals + 1), "--metric-of", table, columns);
  }
  for (const std::string& list : request.also) {
    for (const std::string& text : table.has_column(list) ? std::vector{list} : split(list, ',')) {
      const MetricColumn metric = take_directed(text, "--also", table, columns);
      if (std::ranges::count(also, metric.name, &MetricColumn::name) == 0) also.push_back(metric);
    }
  }
}

}  // namespace ablate
