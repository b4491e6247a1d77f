#include <cmath>
#include <numbers>

#include "ablate/base/kinds.h"
#include "ablate/optim/lr_schedule.h"

namespace ablate {
namespace {

class CosineSchedule final : public LrSchedule {
 public:
  void describe(Fields& fields) override {
    fields.add("train.final_lr", final_lr_, "where it falls to, as a share of train.lr", {0, 1});
  }
  std::string methods() const override { return "After the warm-up the learning rate falls along a cosine."; }
  double factor(const Time& time) const override {
    return final_lr_ + (1 - final_lr_) * ((1 + std::cos(std::numbers::pi * time.progress())) / 2);
  }

 private:
  double final_lr_ = 0;
};

}  // namespace

void add_cosine_schedule(Registry<LrSchedule>& schedules) { schedules.add<CosineSchedule>("cosine"); }

}  // namespace ablate
