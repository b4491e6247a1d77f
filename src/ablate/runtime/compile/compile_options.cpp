#include "ablate/runtime/compile/compile_options.h"

#include <map>

#include "ablate/base/protobuf.h"
#include "ablate/base/text.h"
#include "ablate/runtime/plugins.h"

namespace ablate {
namespace {

using protobuf::message;
using protobuf::number;

// Each value is a serialized OptionOverrideProto.
std::map<std::string, std::string> default_flags(Platform platform, bool deterministic) {
  const auto text = [](std::string_view value) { return message(1, value); };
  const auto flag = [](bool value) { return number(2, value ? 1 : 0); };
  // XNNPACK packs a product's weights once, and goes on using them for as long as their address stays. Ours change in
  // place, so the gradients would silently come from an earlier step's weights, or another run's.
  if (platform == Platform::kCpu) return {{"xla_cpu_use_xnnpack", flag(false)}};
  if (platform != Platform::kGpu) return {};
  std::map<std::string, std::string> flags = {
      // Triton's products double the compile time, and cuBLAS is as fast on Transformers.
      {"xla_gpu_enable_triton_gemm", flag(false)},
      // Not CUDNN: a recorded call replays its dropout mask, while its backward call may draw another.
      {"xla_gpu_enable_command_buffer", text("FUSION,CUBLAS,CUBLASLT")},
      // Hosts would share the tuning, and one that compiles would wait a day for one that loaded from its cache.
      {"xla_gpu_shard_autotuning", flag(false)}};
  // Left alone, XLA takes the machine's own ptxas, and an old one kills the process or clamps wrongly.
  static const std::optional<fs::path> kPlugin = find_plugin(Platform::kGpu);
  if (const auto toolkit = kPlugin ? cuda_toolkit_beside(*kPlugin) : std::nullopt)
    flags["xla_gpu_cuda_data_dir"] = text(toolkit->string());
  if (deterministic) flags["xla_gpu_deterministic_ops"] = flag(true);
  return flags;
}

}  // namespace

std::string compile_options(Platform platform, const std::vector<int64_t>& device_ids, bool deterministic) {
  const int64_t count = std::ssize(device_ids);
  std::string build = number(1, -1) + number(4, 1) + number(5, count);  // device ordinal, replicas, partitions
  if (count > 1) {
    std::string assignment = number(1, 1) + number(2, count);
    for (const int64_t id : device_ids) assignment += message(3, number(1, id));
    build += number(6, 1) + message(9, assignment) + number(19, 1);  // SPMD, devices, Shardy
  }
  std::string options = message(3, build) + number(4, count == 1 ? 1 : 0);
  for (const auto& [name, value] : default_flags(platform, deterministic)) {
    if (environment("XLA_FLAGS").value_or("").find(name) != std::string::npos) continue;
    options += message(7, message(1, name) + message(2, value));
  }
  return options;
}

}  // namespace ablate
