#pragma once

#include "ablate/runtime/backend.h"
#include "ablate/study/study.h"

namespace ablate {

struct ProfileOptions {
  BackendOptions backend;
  std::string variant = "baseline";
  int64_t steps = 20;
  std::string setting;  // empty for the first
};

// See StepPart.
struct PartProfile {
  std::string name;
  int64_t parameters = 0;
  double flops = 0;
  int64_t state_bytes = 0;
  int64_t activation_bytes = 0;
  std::optional<double> seconds;  // run by itself; absent when a run takes several devices
};

// Times are means. Those of a step are of the variant's first batches.
struct Profile {
  std::string variant;
  std::string device;  // in words
  int64_t steps = 0;   // that were timed
  int64_t run_steps = 0;
  int64_t run_evaluations = 0;

  double compile_seconds = 0;
  double step_seconds = 0;
  double input_seconds = 0;  // a run prepares the next step's during this one
  double gradient_seconds = 0;
  double update_seconds = 0;
  double validation_seconds = 0;  // of the whole split

  double examples = 0;  // of a step
  double tokens = 0;
  double flops = 0;
  std::optional<double> peak_flops;
  int64_t memory_bytes = 0;  // on each device, by the compiler's count

  int64_t rows = 0;  // of the commonest pass, which `parts` are of
  int64_t row_length = 0;
  std::vector<PartProfile> parts;

  std::string trace_folder;
  bool traces_ops = false;  // the plugin's trace; otherwise ours, of the phases and parts
};

// Takes some steps from fresh weights, and writes only a trace, to profile/VARIANT in the study's folder. It loads a
// plugin in this process.
Profile profile_study(const Study& whole, const ProfileOptions& options);

std::string render_profile(const Profile& profile);
std::string render_profile_json(const Profile& profile);

}  // namespace ablate
