#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ablate/cli/cloud_flags.h"
#include "ablate/cloud/remote/workers.h"

namespace ablate {

// What the commands that act on a TPU's workers share.
struct WorkerFlags : CloudFlags {
  // Those of CloudFlags, the TPU's name and zone, and --worker.
  void add_to(const Command& command, const std::string& usual_workers = "all");
  // --dir, --container, --env, and the command that follows the flags.
  void add_command(const Command& command);

  cloud::Workers workers(cloud::Session& session) const;
  // Nothing in a dry run that would have to add our key first.
  std::optional<cloud::Workers> workers_if_allowed(cloud::Session& session) const;

  std::string worker;
  std::string folder = ".";
  bool in_container = false;
  std::vector<std::string> variables;
  std::vector<std::string> words;
};

}  // namespace ablate
