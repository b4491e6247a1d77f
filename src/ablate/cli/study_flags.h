#pragma once

#include "ablate/cli/command.h"
#include "ablate/study/plan/placement.h"

namespace ablate {

// The flags of a command that reads a study file.
struct StudyFlags {
  void add_to(const Command& command) {
    command.argument("STUDY", path, "the study file");
    command.option("--out", out, "the study's folder; by default results/NAME");
    command.option("--set", sets, "KEY=VALUE in place of the file's; may be repeated");
    hardware.add_to(command);
  }

  StudyRequest request(Platform platform) const { return {path, sets, out, best_precision(platform)}; }

  std::string path;
  std::string out;
  std::vector<std::string> sets;
  DeviceFlags hardware;
};

}  // namespace ablate
