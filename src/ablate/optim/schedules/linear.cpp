#include "ablate/base/kinds.h"
#include "ablate/optim/lr_schedule.h"

namespace ablate {
namespace {

class LinearSchedule final : public LrSchedule {
 public:
  void describe(Fields& fields) override {
    fields.add("train.final_lr", final_lr_, "where it falls to, as a share of train.lr", {0, 1});
  }
  std::string methods() const override { return "After the warm-up the learning rate falls linearly."; }
  double factor(const Time& time) const override { return final_lr_ + (1 - final_lr_) * (1 - time.progress()); }

 private:
  double final_lr_ = 0;
};

}  // namespace

void add_linear_schedule(Registry<LrSchedule>& schedules) { schedules.add<LinearSchedule>("linear"); }

}  // namespace ablate
