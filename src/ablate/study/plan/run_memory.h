#pragma once

#include "ablate/runtime/backend.h"
#include "ablate/study/study.h"
#include "ablate/train/train_step.h"

// What a run needs of a device's memory. `plan` reports these counts, and `run` goes by them.
namespace ablate {

constexpr const char* kMemoryAdvice =
    "set train.micro_batch_size or train.recompute: true, which keep the results; or use train.parallel: sharded on "
    "several devices, or lower data.max_length";

// Why something does not fit.
struct Misfit {
  std::string sentence(const std::string& name) const;

  std::string problem;
  std::string advice = kMemoryAdvice;
};

// A program that is still to be built, and what lies beside it on the device while it runs.
struct PlannedProgram {
  int64_t memory(const MemoryNeed& need) const { return copies * need.total() + also_held; }

  std::function<Computation()> build;
  int64_t also_held = 0;  // bytes that are not its arguments
  int64_t copies = 1;     // that may run at once
  int64_t kept = 0;       // sets of its results that stay while other programs run
  double runs_a_step = 0;
};

// What the compiler says of a job's programs.
struct CompiledPlan {
  int64_t programs = 0;
  std::optional<int64_t> memory;  // on each device
  std::optional<Misfit> misfit;
  double step_cycles = 0;  // the TPU compiler's estimate for a mean training step; 0 on other hardware
};

// Those of the runs with these seeds. For runs that step together, the memory is the whole group's.
std::vector<PlannedProgram> programs_of(const std::shared_ptr<const TrainStep>& train_step,
                                        const std::vector<int64_t>& seeds);

// Found at once, without the compiler, when the weights, the optimizer and one layer's input exceed a device's `limit`.
std::optional<Misfit> obvious_misfit(const Variant& variant, const Placement& placement, int64_t limit);
// The same, as an error.
void refuse_obvious_misfit(const Variant& variant, const Placement& placement, int64_t limit);

// Far more than a run needs for a pass of so many tokens, also without the compiler. Only the plain forms hold
// all of attention's weights, and all the logits.
double ample_memory(const Variant& variant, int64_t tokens, bool plain_forms);

// The tokenized data of all its parts, each copy once.
int64_t data_memory(const Study& study);
// What is left of the host's memory for all the CPU devices.
int64_t cpu_memory(const Study& study);

// Waits until the host has room for the run beside the others in this process, and keeps it while the result lives.
// Throws OutOfMemory if it never will. An accelerator refuses an allocation, but the host would kill the process.
std::shared_ptr<const void> reserve_cpu_memory(Backend& backend, const Study& study, const Variant& variant,
                                               const std::shared_ptr<const TrainStep>& train_step, int64_t seed);

}  // namespace ablate
