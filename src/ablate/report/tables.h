#pragma once

#include "ablate/report/comparison.h"
#include "ablate/report/text_table.h"

namespace ablate {

// Columns of the results that a narrow table may do without.
struct ResultColumns {
  bool flops = false;
  bool lr = false;
  bool seeds = false;         // shown anyway when some have no value
  bool short_titles = false;  // the training columns say only their units, so `flops` must be off
  bool train_amount = true;   // like the next, only where the folder records it
  bool train_flops = true;
};

// Takes out of `wanted` the costs that would read the same in every row, and gives a sentence that says them, or "".
std::string fold_shared_costs(const Comparison& comparison, ResultColumns& wanted);

TextTable results_table(const Comparison& comparison, ResultColumns wanted = {});
TextTable variants_table(const StudyOutcome& study);
TextTable seeds_table(const Comparison& comparison);

}  // namespace ablate
