#include "ablate/report/outcome.h"

namespace ablate {

void adopt_metric(StudyOutcome& study, const FurtherMetric& metric) {
  study.metric = metric.name;
  study.entry = metric.entry;
  study.higher_is_better = metric.higher_is_better;
  study.metric_step = metric.step;
  study.split_chose_checkpoints = metric.split_chose_checkpoints;
  for (size_t i = 0; i < study.variants.size(); ++i) {
    VariantOutcome& variant = study.variants[i];
    variant.constant_answer = metric.constant_answers.at(i);
    variant.incomparable = metric.incomparable.at(i);
    for (RunOutcome& run : variant.runs) {
      const auto found = run.metrics.find(metric.name);
      run.value = found == run.metrics.end() ? std::nullopt : found->second;
    }
  }
}

std::string metric_title(const StudyOutcome& study) {
  return study.entry.empty() ? study.split + " " + study.metric : study.metric;
}

}  // namespace ablate
