#pragma once

#include <cstdint>

#include "ablate/cloud/remote/workers.h"

namespace ablate::cloud {

// What some of Google's images lack.
enum class Tool : uint8_t { kRsync, kPip, kDocker };

// A worker lacks it and cannot install it, as when it has no way to the internet.
class MissingTool : public Error {
 public:
  using Error::Error;
};

// Installs it on each worker that lacks it, and says whether any did. Throws MissingTool or ConnectionLost.
bool provide(const Workers& workers, Tool tool);

}  // namespace ablate::cloud
