#pragma once

#include "ablate/runtime/compile/offline_compiler.h"
#include "ablate/runtime/plugins.h"

namespace ablate {

// An NVIDIA card, by the figures that XLA's compiler asks for.
struct GpuType {
  // In any letter case.
  static std::optional<GpuType> find(const std::string& name);
  static std::vector<std::string> names();

  // What a run's programs may use of `memory`.
  int64_t usable_memory() const;

  const char* name;
  const char* product;
  int compute_capability;  // the major number; the minor one is 0
  int multiprocessors;
  int lanes;       // float32 units of a multiprocessor
  int shared_kib;  // shared memory of a multiprocessor
  double clock_ghz;
  int64_t l2_bytes;
  int64_t bandwidth;  // bytes a second
  int64_t memory;
};

// The CUDA plugin with ptxas, nvlink and libdevice: enough to compile, and not to run.
const PluginWheel& cuda_compiler_wheel();

// For one host with so many cards; it needs no driver. It takes the CUDA plugin that is installed, or else installs
// that wheel. A process can use it or a real GPU, not both.
OfflineCompiler gpu_compiler(const GpuType& type, int64_t devices);

}  // namespace ablate
