#pragma once

#include <string>
#include <vector>

#include "ablate/cloud/session.h"

namespace ablate::cloud {

struct Finding {
  std::string subject;
  bool is_sound = false;
  std::string detail;       // with the remedy
  bool is_warning = false;  // it is sound, but may cost money or stop some launches
};

// Sound, with a warning.
inline Finding caveat(std::string detail) { return {"", true, std::move(detail), true}; }

// Whether this machine and the project are ready for a TPU. Offers to enable each API that is off. Unless `ssh_source`
// is empty, it first lets that range of addresses reach our TPUs' ssh.
std::vector<Finding> check_project(Session& session, const std::string& ssh_source);

}  // namespace ablate::cloud
