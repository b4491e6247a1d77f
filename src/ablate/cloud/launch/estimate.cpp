#include "ablate/cloud/launch/estimate.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "ablate/io/bucket/address.h"
#include "ablate/runtime/gauges.h"

namespace ablate::cloud {
namespace {

struct Assumptions {
  double share_of_peak;
  double step_seconds;  // however small the model
  double compile_seconds;
  double start_seconds;
};

constexpr Assumptions kHopeful = {0.4, 0.002, 10, kShortestStart};
constexpr Assumptions kCautious = {0.1, 0.02, 90, 600};

// In seconds. The runs of all settings share the devices.
struct WorkingTime {
  double serial = 0;
  double shared = 0;
  double longest_run = 0;
};

double working_seconds(const Plan& plan, const TpuType& type, const Assumptions& assumed);

void add_working_time(WorkingTime& time, const Plan& plan, const TpuType& type, const Assumptions& assumed) {
  const double speed = assumed.share_of_peak * peak_flops(type);
  auto& [seconds, shared, longest] = time;
  for (const Plan& stage : plan.earlier_stages) seconds += working_seconds(stage, type, assumed);
  for (const VariantPlan& variant : plan.variants) {
    if (variant.runs_left == 0) continue;
    const auto devices = static_cast<double>(variant.devices);
    const auto runs = static_cast<double>(variant.runs_left);
    const double run = std::max(variant.training_flops / runs / devices / speed,
                                static_cast<double>(variant.steps) * assumed.step_seconds);
    shared += run * runs * devices / static_cast<double>(plan.devices);
    longest = std::max(longest, run);
    seconds += assumed.compile_seconds;
  }
  for (const EvaluationPlan& entry : plan.evaluations) {
    if (entry.runs_left == 0) continue;
    seconds += assumed.compile_seconds * static_cast<double>(entry.variants_left) +
               entry.flops / speed / static_cast<double>(std::min(entry.runs_left, plan.devices));
  }
  for (const KnockoutPlan& knockout : plan.knockouts) {
    if (knockout.seeds_left == 0) continue;
    seconds += assumed.compile_seconds +
               knockout.flops / speed / static_cast<double>(std::min(knockout.seeds_left, plan.devices));
  }
}

double working_seconds(const Plan& plan, const TpuType& type, const Assumptions& assumed) {
  WorkingTime time;
  if (plan.settings.empty()) add_working_time(time, plan, type, assumed);
  for (const Plan& setting : plan.settings) add_working_time(time, setting, type, assumed);
  return time.serial + std::max(time.shared, time.longest_run);
}

// In whole cents, as it is shown.
double beside_tpu(double seconds, const Charges& charges) {
  return seconds == 0 ? 0 : std::round(100 * (seconds / 3600 * charges.per_hour + charges.once)) / 100;
}

double cost_of(double seconds, const Price& price, const Charges& charges) {
  return seconds / 3600 * price.per_hour + beside_tpu(seconds, charges);
}

}  // namespace

Estimate estimate_rental(const Plan& plan, const TpuType& type, const CloudSettings& settings, const Tariff& tariff,
                         const Traffic& traffic, std::optional<double> budget_seconds) {
  const auto seconds = [&](const Assumptions& assumed) {
    const double work = plan.runs_command ? 0 : working_seconds(plan, type, assumed);
    return work > 0 ? assumed.start_seconds + work : 0;
  };
  const std::optional<Price> price = tpu_price(settings, type.name, tariff);
  return {seconds(kHopeful), seconds(kCautious), price, traffic,
          charges_of(traffic, tariff.zone, price.value_or(Price()).per_hour, tariff.spot, budget_seconds)};
}

Estimate estimate_rental(const Study& study, const Plan& plan, const TpuType& type) {
  const CloudSettings settings;
  Traffic traffic = traffic_of(study, plan, type);
  if (BucketAddress::is_one(study.out)) traffic.fetched = 0;
  return estimate_rental(plan, type, settings, {.zone = settings.likeliest_region().value_or("")}, traffic);
}

std::string render_plan(const Plan& plan, const Estimate& estimate) {
  const std::optional<Price>& price = estimate.price;
  std::string text = render_plan(plan) + "\n";
  text += price ? strf("Price: ${:.2f} an hour ({}).\n", price->per_hour, price->source)
                : "Price: unknown; set TPU_HOURLY_PRICE to what the whole TPU costs in an hour.\n";
  if (estimate.most_seconds == 0 || !plan.fits()) return text;
  text += strf("Estimate: {} to {}", human_duration(estimate.least_seconds), human_duration(estimate.most_seconds));
  const Charges& charges = estimate.charges;
  if (price) {
    text += strf(", ${:.2f} to ${:.2f}", cost_of(estimate.least_seconds, *price, charges),
                 cost_of(estimate.most_seconds, *price, charges));
  }
  text += ", from the data sheet and not from a measurement.\n";
  text += strf("Traffic and storage: ${:.2f} to ${:.2f}{}", beside_tpu(estimate.least_seconds, charges),
               beside_tpu(estimate.most_seconds, charges), price ? " of that" : "");
  if (estimate.traffic.checkpoints > 0) {
    text += strf(", with {} of checkpoints every {}", human_bytes(estimate.traffic.checkpoints * kGibibyte),
                 human_duration(charges.checkpoint_seconds));
  }
  return text + ".\n";
}

std::string render_plan_json(const Plan& plan, const Estimate& estimate) {
  Json record = Json::parse(render_plan_json(plan));
  const std::optional<Price>& price = estimate.price;
  const Charges& charges = estimate.charges;
  record["estimate"] = {{"seconds", {estimate.least_seconds, estimate.most_seconds}},
                        {"hourly_price", price ? Json(price->per_hour) : Json()},
                        {"cost", price ? Json{cost_of(estimate.least_seconds, *price, charges),
                                              cost_of(estimate.most_seconds, *price, charges)}
                                       : Json()},
                        {"traffic_and_storage",
                         {beside_tpu(estimate.least_seconds, charges), beside_tpu(estimate.most_seconds, charges)}},
                        {"checkpoint_seconds", charges.checkpoint_seconds}};
  return pretty_json(record);
}

}  // namespace ablate::cloud
