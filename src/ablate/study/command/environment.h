#pragma once

#include "ablate/base/process.h"
#include "ablate/study/command/devices.h"
#include "ablate/study/study.h"

namespace ablate {

// One run of a command, as its script is told of it.
struct ScriptRun {
  const Study& study;
  const Variant& variant;
  int64_t seed;
  bool is_tuning;
  fs::path config;
  fs::path out;
};

// Where and with which variables it starts. Its output and its errors go to `on_line`.
ProcessOptions script_environment(const ScriptRun& run, const ScriptDevice& device);

}  // namespace ablate
