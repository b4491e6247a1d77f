#include "ablate/base/kinds.h"
#include "ablate/optim/lr_schedule.h"

namespace ablate {
namespace {

class ConstantSchedule final : public LrSchedule {
 public:
  void describe(Fields& /*fields*/) override {}
  std::string methods() const override { return "After the warm-up the learning rate is constant."; }
  double factor(const Time& /*time*/) const override { return 1; }
};

}  // namespace

void add_constant_schedule(Registry<LrSchedule>& schedules) { schedules.add<ConstantSchedule>("constant"); }

}  // namespace ablate
