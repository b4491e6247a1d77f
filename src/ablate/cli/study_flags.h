#pragma once

#include "ablate/cli/command.h"
#include "ablate/study/command/devices.h"
#include "ablate/study/plan/placement.h"

namespace ablate {

// The flags of a command that reads a study file.
struct StudyFlags {
  void add_to(const Command& command) {
    command.argument("STUDY", path, "the study file");
    command.option("--out", out, "the study's folder; by default results/NAME");
    command.option("--set", sets, "KEY=VALUE in place of the file's; may be repeated");
    command.option("--relative-to", relative_to, "the folder that the study's paths start from; by default the file's");
    hardware.add_to(command);
  }

  BackendOptions backend_options() const {
    return DeviceFlags{device_for_study(path, sets, hardware.device), hardware.devices}.backend_options();
  }

  StudyRequest request(Platform platform) const { return {path, sets, out, best_precision(platform), relative_to}; }

  std::string path;
  std::string out;
  std::string relative_to;
  std::vector<std::string> sets;
  DeviceFlags hardware;
};

}  // namespace ablate
