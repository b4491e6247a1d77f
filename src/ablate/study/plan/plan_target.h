#pragma once

#include "ablate/study/plan/placement.h"
#include "ablate/study/plan/plan.h"

namespace ablate {

// The compiler that a plan asks.
struct PlanTarget {
  Machine machine;
  std::string name;  // of the devices, or of a CPU
  std::optional<int64_t> memory_limit;
  std::function<ProgramCost(const Computation&)> compile;  // empty when nothing is to be compiled
  int64_t hosts = 1;
  int64_t devices = machine.devices;  // with those of hosts that act alone
  int64_t asked_devices = 0;

  bool is_cpu() const { return machine.platform == Platform::kCpu; }
};

// It loads a plugin, unless nothing is to be compiled.
PlanTarget target_of(const Study& study, const PlanOptions& options);

}  // namespace ablate
