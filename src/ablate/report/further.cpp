#include "ablate/report/further.h"

#include "ablate/base/text.h"
#include "ablate/report/tables.h"

namespace ablate {

std::string further_heading(const Comparison& further) {
  return strf("{}; {} is better", metric_title(further.study), further.study.higher_is_better ? "higher" : "lower");
}

TextTable further_table(const Comparison& further) {
  return results_table(further, {.train_amount = false, .train_flops = false});
}

std::vector<const Comparison*> featured_metrics(const Comparison& comparison) {
  std::vector<const Comparison*> featured;
  for (size_t i = 0; i < comparison.also.size(); ++i) {
    if (comparison.study.also[i].featured) featured.push_back(&comparison.also[i]);
  }
  return featured;
}

}  // namespace ablate
