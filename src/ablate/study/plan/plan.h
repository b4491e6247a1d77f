#pragma once

#include "ablate/runtime/backend.h"
#include "ablate/runtime/compile/gpu_compiler.h"
#include "ablate/runtime/compile/tpu_compiler.h"
#include "ablate/study/evaluate/jobs.h"
#include "ablate/study/plan/design_power.h"
#include "ablate/study/run/knockouts_job.h"

namespace ablate {

struct PlanOptions {
  BackendOptions backend;
  std::optional<TpuType> tpu;  // compile for this, not for the devices here
  std::optional<GpuType> gpu;  // or for `backend.devices` of these
  bool compile = true;
};

struct VariantPlan {
  std::string name;
  std::string same_as;
  int64_t parameters = 0;
  int64_t trainable = 0;
  std::optional<int64_t> parameter_gap;
  double flops = 0;  // of one example's forward pass
  int64_t steps = 0;
  int64_t runs = 0;  // with those of `tune`
  int64_t runs_left = 0;
  double training_flops = 0;  // of the runs that are left
  int64_t active_parameters = 0;
  TrainingCost run;  // of one run
  std::optional<double> constant_answer;
  int64_t disk = 0;          // of all its finished runs
  int64_t working_disk = 0;  // more, for each run in progress

  int64_t devices = 1;   // that one run takes
  int64_t together = 1;  // runs in its largest group; the memory is that group's
  bool fused_attention = false;
  bool group_is_too_large = false;  // so that its runs go on alone
  CompiledPlan compiled;
  std::optional<WeightTransfer> transfer;
  std::vector<std::string> notes;  // on its budget, its data and its match
};

struct Plan {
  std::string name;
  std::string target;                   // the devices, in words
  std::optional<int64_t> memory_limit;  // of each device, or of all CPU devices together
  std::vector<VariantPlan> variants;
  std::vector<std::string> warnings;
  std::vector<Plan> earlier_stages;
  std::vector<KnockoutPlan> knockouts;
  std::vector<EvaluationPlan> evaluations;
  int64_t devices = 1;  // in use, on all hosts
  // On the CPU, the most at one time: the data, and the runs or knockouts that go side by side.
  std::optional<int64_t> host_memory;
  std::vector<std::string> caveats;
  std::string metric;
  bool runs_command = false;  // of which nothing is known but the number of its runs

  // With `across`. This plan's variants then have only their runs, FLOPs and disk, summed over the settings.
  std::vector<Plan> settings;
  std::string setting;  // its name, if it is one of those
  DesignPower power;    // of the whole study

  bool fits() const;
  bool is_complete() const;
};

// Trains nothing, and writes only to the caches. It loads a plugin in this process.
Plan plan_study(const Study& study, PlanOptions options);

std::string render_plan(const Plan& plan);
std::string render_plan_json(const Plan& plan);

}  // namespace ablate
