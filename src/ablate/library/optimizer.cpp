#include "ablate/library/errors.h"
#include "ablate/library/kind_keys.h"
#include "ablate/models/custom_layers.h"
#include "ablate/optim/lr_schedule.h"
#include "ablate/optim/update.h"

namespace ablate {
namespace {

class ProgramStep final : public WeightStep {
 public:
  explicit ProgramStep(ParameterStep& inner) : inner_(inner) {}

  const std::string& name() const override { return inner_.name(); }
  ParameterGroup group() const override { return inner_.group(); }
  Tensor weight() const override { return inner_.weight(); }
  Tensor grad() const override { return inner_.grad(); }
  Tensor step() const override { return inner_.scalar("step"); }
  Tensor with_weight_decay(const Tensor& x) const override { return inner_.with_weight_decay(x); }
  Tensor state(const std::string& key, const Shape& shape) override { return inner_.state(key, shape); }
  void set_state(const std::string& key, const Tensor& value) override { inner_.set_state(key, value); }

 private:
  ParameterStep& inner_;
};

class ProgramOptimizer final : public Optimizer, public CustomKind {
 public:
  ProgramOptimizer(const KindInfo& kind, DirectionFunction direction)
      : own_(kind, "train."), direction_(std::move(direction)) {}

  void describe(Fields& fields) override { describe_custom_keys(own_.keys, fields); }
  std::string methods() const override { return strf("The optimizer is the program's own, {}.", own_.kind.name); }
  Scalars scalars(int64_t step) const override { return {{"step", static_cast<double>(step + 1)}}; }

  Tensor direction(ParameterStep& parameter) const override {
    ProgramStep step(parameter);
    return direction_(step, own_.values());
  }

  std::string digest(const Architecture& model) const override {
    return to_stablehlo(update_program(*this, trained_parameters(model), {})).digest;
  }

 private:
  KindKeys own_;
  DirectionFunction direction_;
};

class ProgramSchedule final : public LrSchedule, public CustomKind {
 public:
  ProgramSchedule(const KindInfo& kind, ScheduleFunction factor) : own_(kind, "train."), factor_(std::move(factor)) {}

  void describe(Fields& fields) override { describe_custom_keys(own_.keys, fields); }
  std::string methods() const override { return strf("The schedule is the program's own, {}.", own_.kind.name); }

  double factor(const Time& time) const override {
    const double share = factor_({time.step, time.warmup_steps, time.total_steps}, own_.values());
    if (!std::isfinite(share) || share < 0)
      reject("the schedule '{}' gives {} at step {}; give a share from 0 up", own_.kind.name, share, time.step);
    return share;
  }

  // Its code makes no graph, so the variant's digest has each of its rates.
  std::string digest(const Architecture& /*model*/) const override { return own_.kind.name; }

 private:
  KindKeys own_;
  ScheduleFunction factor_;
};

}  // namespace

void register_optimizer(const KindInfo& kind, DirectionFunction direction) {
  with_standard_errors([&] { Optimizer::registry().add(kind.name, ProgramOptimizer(kind, std::move(direction))); });
}

void register_schedule(const KindInfo& kind, ScheduleFunction factor) {
  with_standard_errors([&] { LrSchedule::registry().add(kind.name, ProgramSchedule(kind, std::move(factor))); });
}

}  // namespace ablate
