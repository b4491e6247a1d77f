#include <cmath>
#include <numbers>

#include "ablate/base/kinds.h"
#include "ablate/optim/lr_schedule.h"

namespace ablate {
namespace {

// Warm-up, stable, decay, as Transformers' get_wsd_schedule.
class WsdSchedule final : public LrSchedule {
 public:
  void describe(Fields& fields) override {
    fields.add("train.final_lr", final_lr_, "with wsd the warm-up also starts there", {0, 1});
    fields.add("train.wsd.decay_steps", decay_steps_,
               "the last steps, in which the rate falls; below 1, that share of all steps", {0, 1e12});
    fields.choice("train.wsd.decay_type", decay_type_, {"linear", "cosine", "1-sqrt"}, "the shape of that fall");
  }

  std::string methods() const override {
    return strf("After the warm-up the learning rate stays constant, and in the last {} it falls {}.",
                decay_steps_ < 1 ? strf("{:g}% of the steps", 100 * decay_steps_)
                                 : count_of(std::llround(decay_steps_), "step"),
                shape_in_words());
  }

  double first_factor() const override { return final_lr_; }

  double factor(const Time& time) const override {
    const int64_t length = steps_in(decay_steps_, time.total_steps);
    const int64_t taken = time.step - (time.total_steps - length);
    if (taken <= 0) return 1;
    return final_lr_ + (1 - final_lr_) * left_after(static_cast<double>(taken) / static_cast<double>(length));
  }

 private:
  enum class DecayType : uint8_t { kLinear, kCosine, kOneMinusSqrt };

  double left_after(double progress) const {
    switch (decay_type_) {
      case DecayType::kLinear: break;
      case DecayType::kCosine: return (1 + std::cos(std::numbers::pi * progress)) / 2;
      case DecayType::kOneMinusSqrt: return 1 - std::sqrt(progress);
    }
    return 1 - progress;
  }

  const char* shape_in_words() const {
    switch (decay_type_) {
      case DecayType::kLinear: break;
      case DecayType::kCosine: return "along a cosine";
      case DecayType::kOneMinusSqrt: return "as one minus the square root of the time";
    }
    return "linearly";
  }

  double final_lr_ = 0;
  double decay_steps_ = 0.2;
  DecayType decay_type_ = DecayType::kLinear;
};

}  // namespace

void add_wsd_schedule(Registry<LrSchedule>& schedules) { schedules.add<WsdSchedule>("wsd"); }

}  // namespace ablate
