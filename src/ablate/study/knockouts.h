#pragma once

#include "ablate/knockout/patching_data.h"
#include "ablate/study/knockouts_report.h"

namespace ablate {

struct Study;

// An entry of `knockouts:` with one of its replacements, checked against the baseline.
struct StudyKnockout {
  KnockoutListing listing;
  Knockout knockout;
  Replacement with;
  std::shared_ptr<const KnockoutData> data;
};

// The study must have its variants. Throws InputError.
std::vector<StudyKnockout> check_knockouts(const Study& study);

}  // namespace ablate
