#pragma once

#include "ablate/infer/model_input.h"
#include "ablate/knockout/config.h"

namespace ablate {

// What `ablate knockout` is asked to do.
struct KnockoutRequest {
  ModelRequest input;
  KnockoutConfig config;
  KeyLocations locations;  // of the config's keys
  BackendOptions backend;
  std::string out;     // a folder for the results and for an unfinished sweep; may be empty
  std::string pruned;  // a folder for the pruned model; may be empty
};

// Throws InputError.
std::unique_ptr<AnalysisResult> knockout_file(KnockoutRequest request);

}  // namespace ablate
