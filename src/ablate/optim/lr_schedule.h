#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

namespace ablate {

class Fields;
template <class Interface>
class Registry;

// How the learning rate goes on after the warm-up: train.schedule.
class LrSchedule {
 public:
  struct Time {
    int64_t step;  // steps already taken, those of the warm-up included
    int64_t warmup_steps;
    int64_t total_steps;

    // From 0, at the end of the warm-up, to 1, at the end of the run.
    double progress() const {
      return static_cast<double>(step - warmup_steps) /
             static_cast<double>(std::max<int64_t>(1, total_steps - warmup_steps));
    }
  };

  virtual ~LrSchedule() = default;
  static Registry<LrSchedule>& registry();

  virtual void describe(Fields& fields) = 0;
  virtual std::string methods() const = 0;

  // The rate, as a share of train.lr.
  virtual double factor(const Time& time) const = 0;
};

}  // namespace ablate
