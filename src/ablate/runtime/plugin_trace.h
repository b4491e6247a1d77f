#pragma once

#include <memory>
#include <string>

#include "ablate/runtime/hardware.h"

namespace ablate {

// The plugin's own record of what its devices do, from now until `finish`. A process can have one at a time.
class PluginTrace {
 public:
  // Null when the plugin has no profiler, as the CPU's has not.
  static std::unique_ptr<PluginTrace> start(Platform platform);

  virtual ~PluginTrace() = default;
  // A serialized XSpace.
  virtual std::string finish() = 0;
};

}  // namespace ablate
