#pragma once

#include <string>

#include "ablate/cloud/remote/workers.h"
#include "ablate/io/settings.h"

// The one container of ours on each worker.
namespace ablate::cloud {

// Pulls the image, and starts it with the TPU's devices, the workspace, TensorBoard and `ablate serve`. A container
// that runs this very image is left alone.
void start_container(const Workers& workers, const std::string& image, const Settings& settings);
void restart_container(const Workers& workers);

// The command that runs `command` in the container, with the variables of these names, and passes SIGTERM on to it.
Words in_container(const Words& command, const Variables& variables = {});

}  // namespace ablate::cloud
