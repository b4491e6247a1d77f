#pragma once

#include "ablate/cloud/launch/traffic.h"
#include "ablate/cloud/prices.h"
#include "ablate/study/plan/plan.h"

namespace ablate::cloud {

// Seconds from a TPU's request to its first work, if all goes well.
inline constexpr double kShortestStart = 180;

// How long a plan would hold a TPU. It rests on data sheets and assumptions, since no TPU has been timed.
struct Estimate {
  double least_seconds = 0;
  double most_seconds = 0;
  std::optional<Price> price;
  Traffic traffic;
  Charges charges;
};

Estimate estimate_rental(const Plan& plan, const TpuType& type, const CloudSettings& settings, const Tariff& tariff,
                         const Traffic& traffic, std::optional<double> budget_seconds = {});
// On demand, in the bucket's region.
Estimate estimate_rental(const Study& study, const Plan& plan, const TpuType& type);

// The plan as `ablate plan` prints it, with the estimate added.
std::string render_plan(const Plan& plan, const Estimate& estimate);
std::string render_plan_json(const Plan& plan, const Estimate& estimate);

}  // namespace ablate::cloud
