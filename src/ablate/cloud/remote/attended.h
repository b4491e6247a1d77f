#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ablate/cloud/remote/workers.h"
#include "ablate/cloud/session.h"

// What the user runs and watches. Each ends on the worker when the connection does.
namespace ablate::cloud {

// "NAME=VALUE", or "NAME" for its value in the environment or `.env`. Throws InputError.
Variables read_variables(const std::vector<std::string>& given, const Settings& settings);

// Throws InputError unless it could be a command.
void check_command(const Words& command);

// If the first word is a file in `folder`, sends it. Gives the command that runs it, or any *.py or *.sh.
Words prepare_script(Session& session, const std::optional<Workers>& workers, const fs::path& folder, Words command);

struct Execution {
  Words command;
  Variables variables;
  bool in_container = false;
  bool captures = false;
};

// In the source folder. Unless it captures, one worker has our own streams, and the lines of several are numbered.
std::vector<ProcessResult> execute(const Workers& workers, const Execution& execution);

// An interactive shell, or `command`, in the home folder.
Words login_command(const Workers& workers, const Host& worker, const Words& command);

// Each of `ports` is "PORT" or "LOCAL:REMOTE". Both ends are on loopback. Throws InputError.
Words tunnel_command(const Workers& workers, const Host& worker, const std::vector<std::string>& ports);

}  // namespace ablate::cloud
