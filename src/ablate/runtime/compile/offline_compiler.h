#pragma once

#include <memory>

#include "ablate/graph/computation.h"
#include "ablate/runtime/hardware.h"
#include "ablate/runtime/memory/memory.h"

struct PJRT_TopologyDescription;

namespace ablate {

struct ProgramCost {
  MemoryNeed memory;
  // The sum of the TPU compiler's estimates for its ops. It compares two programs, and is not a measured time.
  int64_t cycles = 0;
};

// A plugin's compiler for devices that are not there.
class OfflineCompiler {
 public:
  // `description` tells these devices from any others in the cache.
  OfflineCompiler(Platform platform, std::shared_ptr<PJRT_TopologyDescription> topology,
                  const std::string& description);

  int64_t devices() const { return std::ssize(device_ids_); }
  int64_t hosts() const { return hosts_; }

  // Throws OutOfMemory if the compiler itself finds that the program does not fit. Safe to call from several threads.
  ProgramCost compile(const Module& module, bool deterministic = false) const;

 private:
  Platform platform_;
  std::shared_ptr<PJRT_TopologyDescription> topology_;
  std::vector<int64_t> device_ids_;
  int64_t hosts_ = 0;
  std::string surroundings_;
};

}  // namespace ablate
