#pragma once

#include "ablate/study/config/study_file.h"

namespace ablate {

// The declared keys of a study with `command`. Its `params` are free.
struct CommandKeys {
  std::vector<std::string> command;
  std::vector<std::string> files;
  std::string requirements = "requirements.txt";

  void describe(Fields& fields);
};

// Whether more of a script's metric is better: as `compare` says, or else as its name does. Nothing if neither tells.
std::optional<bool> stated_direction(const CompareConfig& compare, const std::string& metric);
// Throws InputError unless `compare` names a metric whose direction is known.
void check_command_metrics(const StudyFile& file);

}  // namespace ablate
