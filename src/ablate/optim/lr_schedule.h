#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>

namespace ablate {

class Fields;
template <class Interface>
class Registry;

// Rounded up. 0.1 × 30 is a hair above 3 in floating point.
inline int64_t share_of(double share, int64_t whole) {
  return static_cast<int64_t>(std::ceil(share * static_cast<double>(whole) - 1e-9));
}

// For a key that counts steps, or below 1 gives a share of them all.
inline int64_t steps_in(double amount, int64_t total_steps) {
  return amount < 1 ? share_of(amount, total_steps) : std::llround(amount);
}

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
  // The share from which the warm-up rises.
  virtual double first_factor() const { return 0; }
};

}  // namespace ablate
