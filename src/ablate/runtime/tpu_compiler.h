#pragma once

#include <memory>
#include <string>

#include "ablate/graph/computation.h"
#include "ablate/runtime/memory.h"

struct PJRT_TopologyDescription;

namespace ablate {

// A kind of Cloud TPU, by the name under which it is rented.
struct TpuType {
  // Throws InputError.
  static TpuType parse(const std::string& name);

  std::string name;      // v5litepod-8
  std::string topology;  // v5e:2x4
  int64_t chips = 0;
  int64_t hosts = 0;
  int64_t devices = 0;
  int64_t device_memory = 0;  // bytes that programs may use
  bool megacore = false;      // a chip's two cores act as one device
};

struct ProgramCost {
  MemoryNeed memory;
  // The sum of the compiler's estimates for its ops. It compares two programs, and is not a measured time.
  int64_t cycles = 0;
};

// libtpu's compiler for a TPU that is not there. A process can use it or a real TPU, not both.
class TpuCompiler {
 public:
  explicit TpuCompiler(const TpuType& type);

  // Throws OutOfMemory when the program does not fit. Safe to call from several threads.
  ProgramCost compile(const Module& module) const;

 private:
  std::shared_ptr<PJRT_TopologyDescription> topology_;
  std::vector<int64_t> device_ids_;
  std::string target_;
};

}  // namespace ablate
