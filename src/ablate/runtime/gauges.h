#pragma once

#include <optional>

#include "ablate/runtime/backend.h"

// Readings that tell how well the hardware is used.
namespace ablate {

struct TpuType;

// The most that this host's first device of the mesh has held, where the plugin says.
std::optional<int64_t> peak_device_memory(const Mesh& mesh);

// This process's memory in RAM.
int64_t resident_memory();

// The FLOPs a second of one device in matrix products. An accelerator's is its maker's figure for dense 16-bit
// products, if we know it. A CPU's is measured, in float32, and shared among the backend's devices.
std::optional<double> peak_flops(const Backend& backend);
double peak_flops(const TpuType& type);

}  // namespace ablate
