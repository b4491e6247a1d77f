#include <cmath>

#include "ablate/base/kinds.h"
#include "ablate/optim/lr_schedule.h"

namespace ablate {
namespace {

// As Transformers' get_inverse_sqrt_schedule.
class InverseSqrtSchedule final : public LrSchedule {
 public:
  void describe(Fields& fields) override {
    fields.add(
        "train.inverse_sqrt.timescale", timescale_,
        "the rate is train.lr / √(1 + steps since the warm-up / this); 0 is the warm-up's steps, or 10,000 without one",
        {0, 1e12});
  }

  std::string methods() const override {
    return "After the warm-up the learning rate falls with the inverse square root of the step.";
  }

  double factor(const Time& time) const override {
    const int64_t usual = time.warmup_steps > 0 ? time.warmup_steps : 10'000;
    const auto timescale = static_cast<double>(timescale_ > 0 ? timescale_ : usual);
    return 1 / std::sqrt(1 + static_cast<double>(time.step - time.warmup_steps) / timescale);
  }

 private:
  int64_t timescale_ = 0;
};

}  // namespace

void add_inverse_sqrt_schedule(Registry<LrSchedule>& schedules) { schedules.add<InverseSqrtSchedule>("inverse_sqrt"); }

}  // namespace ablate
