#pragma once

#include "ablate/study/study.h"

namespace ablate {

// Above every seed that a study may list, so the search never sees the runs that it is judged by.
constexpr int64_t kFirstTuningSeed = 1'000'000;

struct ChosenRate {
  std::optional<double> lr;  // absent while the search is unfinished
  std::string warning;
};

// The variant's train.lr, or with `tune`, the rate with the best mean of train.select on validation.
ChosenRate choose_rate(const Study& study, const Variant& variant, const Store& store);

}  // namespace ablate
