#pragma once

#include "ablate/runtime/compile/offline_compiler.h"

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

// libtpu's compiler for a TPU that is not there. A process can use it or a real TPU, not both.
OfflineCompiler tpu_compiler(const TpuType& type);

}  // namespace ablate
