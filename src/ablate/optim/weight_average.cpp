#include "ablate/optim/weight_average.h"

#include "ablate/optim/lr_schedule.h"

namespace ablate {
namespace {

std::string average_in_words(const WeightAverage& average) {
  const char* name = "mean";
  switch (average.kind) {
    case WeightAverage::Kind::kNone: return {};
    case WeightAverage::Kind::kEma: name = "exponential moving average"; break;
    case WeightAverage::Kind::kUniform: break;
  }
  const double start = average.skipped();
  const std::string first = start < 1 ? strf("{:g}% of the steps", 100 * start) : count_of(std::llround(start), "step");
  return strf("What is evaluated and kept is the {} of the weights after each step{}.", name,
              start > 0
                  ? ", leaving out the first " + first +
                        ". An evaluation in that time is of the weights themselves, which are kept if it is the best"
                  : "");
}

}  // namespace

void WeightAverage::describe(Fields& fields) {
  fields
      .choice("train.average", kind, {"none", "ema", "uniform"},
              "evaluate, keep and export an average of the weights over the steps")
      .methods = [this] { return average_in_words(*this); };
  fields.add("train.ema_decay", decay, "the share of that moving average that each step keeps", {0, 0.999999});
  fields.add("train.average_after", start,
             "steps that the average leaves out; below 1, that share of all steps. auto is 0, or 0.75 for uniform",
             {0, 1e12});
}

int64_t WeightAverage::steps_before(int64_t total_steps) const {
  const int64_t steps = steps_in(skipped(), total_steps);
  // A share must not round up to all of a short run.
  return skipped() < 1 ? std::min(steps, std::max<int64_t>(total_steps - 1, 0)) : steps;
}

std::optional<double> WeightAverage::rate(int64_t step, int64_t total_steps) const {
  const int64_t averaged = std::max<int64_t>(0, step - steps_before(total_steps));
  switch (kind) {
    case Kind::kNone: break;
    case Kind::kEma: return averaged == 0 ? 1 : 1 - decay;
    case Kind::kUniform: return 1 / static_cast<double>(averaged + 1);
  }
  return std::nullopt;
}

}  // namespace ablate
