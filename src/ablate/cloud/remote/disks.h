#pragma once

#include <string>

#include "ablate/cloud/remote/workers.h"
#include "ablate/cloud/tpu.h"

namespace ablate::cloud {

std::string mount_point(const std::string& disk);

// Formats it first if it is blank, and never otherwise. Both are safe to repeat.
void mount_disk(const Workers& workers, const AttachedDisk& disk);
void unmount_disk(const Workers& workers, const std::string& disk);

}  // namespace ablate::cloud
