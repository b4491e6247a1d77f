#include "ablate/study/command/command_keys.h"

#include <algorithm>

#include "ablate/stats/direction.h"

namespace ablate {

void CommandKeys::describe(Fields& fields) {
  fields.add("command", command,
             "Your own program and its arguments, in place of data, model and train. {seed}, {config}, {out} and "
             "{params.NAME} are filled in.");
  fields.add("files", files,
             "Further files, folders or patterns that the command reads. A change to one runs it again, and --on ships "
             "these in place of the whole folder.");
  fields.add("requirements", requirements, "What pip installs for the command with --on, if the file is there.");
}

std::optional<bool> stated_direction(const CompareConfig& compare, const std::string& metric) {
  if (metric == compare.metric && compare.higher_is_better()) return compare.higher_is_better();
  if (std::ranges::count(compare.lower_is_better, metric) > 0) return false;
  return higher_is_better_by_name(metric);
}

void check_command_metrics(const StudyFile& file) {
  const CompareConfig& compare = file.compare;
  if (compare.metric.empty()) {
    reject_at(
        file.sections.at("command"),
        "name the score in scores.json to compare, as in 'compare: {{metric: accuracy, higher_is_better: true}}'");
  }
  if (!stated_direction(compare, compare.metric)) {
    reject_at(file.locations.of("compare.metric"),
              "say whether more {} is better, with compare.higher_is_better: true or false", compare.metric);
  }
  for (const std::string& name : compare.lower_is_better) {
    if (std::ranges::count(compare.also, name) > 0) continue;
    reject_at(file.locations.of("compare.lower_is_better"),
              "compare.lower_is_better lists {}, which compare.also does not; add it there, or remove it", name);
  }
  for (const std::string& name : compare.also) {
    if (std::ranges::count(compare.also, name) > 1)
      reject_at(file.locations.of("compare.also"), "compare.also lists {} twice; keep one", name);
  }
}

}  // namespace ablate
