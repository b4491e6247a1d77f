#pragma once

namespace ablate {

// How this process takes each card's memory.
struct GpuMemory {
  bool preallocate;
  float fraction;
};

// As JAX's variables say, which those who share a card have often set already. Throws InputError.
GpuMemory gpu_memory();

// For a process that trains: later backends take the memory in one piece, unless the user has said not to. Pieces taken
// as needed are never merged, so a large program may find none to fit.
void preallocate_gpu_memory();

}  // namespace ablate
