#include "ablate/runtime/memory/gpu_memory.h"

#include <atomic>

#include "ablate/base/error.h"
#include "ablate/base/text.h"

namespace ablate {
namespace {

std::atomic<bool> preallocates_by_default = false;

}  // namespace

GpuMemory gpu_memory() {
  constexpr const char* kFractionVariable = "XLA_PYTHON_CLIENT_MEM_FRACTION";
  // XLA's own default leaves a quarter of the card unused. CUDA's libraries need a little for themselves.
  const std::string text = environment(kFractionVariable).value_or("0.92");
  const double fraction = parse_number(text).value_or(0);
  if (!(fraction > 0 && fraction <= 1))
    reject("{} cannot be '{}'; give the share of each card to use, such as 0.5", kFractionVariable, text);
  const auto wish = environment("XLA_PYTHON_CLIENT_PREALLOCATE");
  return {wish ? lowercase(*wish) != "false" && *wish != "0" : preallocates_by_default.load(),
          static_cast<float>(fraction)};
}

void preallocate_gpu_memory() { preallocates_by_default = true; }

}  // namespace ablate
