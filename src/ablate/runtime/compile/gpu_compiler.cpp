#include "ablate/runtime/compile/gpu_compiler.h"

#include <algorithm>
#include <cstdlib>

#include "ablate/base/log.h"
#include "ablate/runtime/memory/gpu_memory.h"
#include "ablate/runtime/pjrt.h"

namespace ablate {
namespace {

constexpr int64_t kKib = 1024;

// The SXM models.
constexpr std::array<GpuType, 4> kCards = {{
    {"a100", "NVIDIA A100 80GB", 8, 108, 64, 164, 1.41, 41'943'040, 2'039'040'000'000, 85'100'068'864},
    {"h100", "NVIDIA H100", 9, 132, 128, 228, 1.98, 52'428'800, 3'352'320'000'000, 84'942'979'072},
    {"h200", "NVIDIA H200", 9, 132, 128, 228, 1.98, 52'428'800, 4'800'000'000'000, 151'397'597'184},
    {"b200", "NVIDIA B200", 10, 148, 128, 228, 1.965, 132'644'864, 7'672'320'000'000, 191'502'876'672},
}};

// XLA's GpuTargetConfigProto, as text.
std::string target_config(const GpuType& card) {
  const std::vector<std::string> figures = {
      strf("name: '{}'", card.product),
      strf("cuda_compute_capability {{ major: {} feature_extension: {} }}", card.compute_capability,
           card.compute_capability >= 9 ? "ACCELERATED_FEATURES" : "NONE"),
      strf("core_count: {} fpus_per_core: {} clock_rate_ghz: {}", card.multiprocessors, card.lanes, card.clock_ghz),
      strf("device_memory_size: {} memory_bandwidth: {} l2_cache_size: {}", card.memory, card.bandwidth, card.l2_bytes),
      // CUDA keeps one KiB of each block's for itself.
      strf("shared_memory_per_core: {} shared_memory_per_block_optin: {} shared_memory_per_block: {}",
           card.shared_kib * kKib, (card.shared_kib - 1) * kKib, 48 * kKib),
      // The same on all these cards.
      "threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048",
      "registers_per_block_limit: 65536 registers_per_core_limit: 65536",
      "thread_dim_limit_x: 1024 thread_dim_limit_y: 1024 thread_dim_limit_z: 64",
      "block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535",
      // The oldest that the plugin's wheel allows.
      "driver_version: '13.0.0' runtime_version: '13.0.0' dnn_version: '9.12.0'"};
  return strf("platform_name: 'CUDA' device_description_str: '{}' gpu_device_info {{ {} }}", card.product,
              join(figures, " "));
}

// A plugin without its own ptxas would take the machine's, if there is one.
fs::path plugin_that_compiles() {
  const PluginWheel& wheel = cuda_compiler_wheel();
  for (const auto& plugin : {find_plugin(Platform::kGpu), find_plugin(wheel)}) {
    if (plugin && cuda_toolkit_beside(*plugin)) return *plugin;
  }
  log_info("installing the CUDA plugin and NVIDIA's assembler, which take 0.7 GB");
  return install_plugin(wheel);
}

}  // namespace

std::optional<GpuType> GpuType::find(const std::string& name) {
  const auto* card = std::ranges::find(kCards, lowercase(name), &GpuType::name);
  return card == kCards.end() ? std::nullopt : std::optional(*card);
}

std::vector<std::string> GpuType::names() {
  std::vector<std::string> all;
  all.reserve(kCards.size());
  for (const GpuType& card : kCards) all.emplace_back(card.name);
  return all;
}

int64_t GpuType::usable_memory() const {
  return static_cast<int64_t>(gpu_memory().fraction * static_cast<double>(memory));
}

const PluginWheel& cuda_compiler_wheel() {
  static const PluginWheel kWheel = {"cuda-compiler", Platform::kGpu,
                                     "--no-deps jax-cuda13-pjrt==0.11.2 nvidia-cuda-nvcc~=13.0 nvidia-nvvm~=13.0",
                                     "jax_plugins/xla_cuda13/xla_cuda_plugin.so"};
  return kWheel;
}

OfflineCompiler gpu_compiler(const GpuType& type, int64_t devices) {
  // The compile options look for ptxas beside this plugin too.
  ::setenv("ABLATE_PJRT_PLUGIN", plugin_that_compiles().c_str(), 1);
  // A card that is there would be used to tune the programs, though it may be of another kind, or busy.
  ::setenv("CUDA_VISIBLE_DEVICES", "", 1);
  const std::string config = target_config(type);
  const std::string topology = strf("1x1x{}", devices);
  return {Platform::kGpu, Pjrt::load(Platform::kGpu).topology("", {{"topology", topology}, {"target_config", config}}),
          config};
}

}  // namespace ablate
