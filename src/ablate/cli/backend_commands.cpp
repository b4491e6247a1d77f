#include <algorithm>

#include "ablate/cli/command.h"
#include "ablate/runtime/compile/gpu_compiler.h"
#include "ablate/runtime/cuda_driver.h"
#include "ablate/runtime/doctor.h"
#include "ablate/runtime/plugins.h"

namespace ablate {
namespace {

void doctor(const DeviceFlags& flags) {
  BackendOptions options = flags.backend_options();
  // One CPU device would leave the all-reduce nothing to do.
  if (options.platform == Platform::kCpu && options.devices == 0) options.devices = 2;
  check_devices(options, [](const std::string& line) { print(line + "\n"); });
}

fs::path install_for_cards() {
  if (const auto obstacle = CudaDriver::installed().obstacle(12))
    fail("{}; upgrade it, or run `ablate backend install cpu`", *obstacle);
  return install_plugin(Platform::kGpu);
}

// A Python that came with JAX has accelerator plugins of other versions, so only the CPU's is taken as it is found.
fs::path install_for_hardware() {
  if (has_hardware(Platform::kTpu)) return install_plugin(Platform::kTpu);
  if (has_hardware(Platform::kGpu)) return install_for_cards();
  const auto found = find_plugin(Platform::kCpu);
  return found ? *found : install_plugin(Platform::kCpu);
}

fs::path install(const std::string& name) {
  if (name == "auto") return install_for_hardware();
  if (name == "cuda" || name == "gpu") return install_for_cards();
  if (name == cuda_compiler_wheel().backend) return install_plugin(cuda_compiler_wheel());
  const auto wheel = std::ranges::find(plugin_wheels(), name == "cuda13" ? "cuda" : name, &PluginWheel::backend);
  if (wheel == plugin_wheels().end())
    reject("there is no backend '{}'; {}", name,
           suggest(name, {"auto", "cpu", "cuda", "cuda12", "cuda13", "cuda-compiler", "tpu"}));
  return install_plugin(*wheel);
}

void list() {
  for (const PluginWheel& wheel : plugin_wheels()) {
    const auto library = find_plugin(wheel);
    print(strf("{:6} {:38} {}\n", wheel.backend, wheel.requirement, library ? library->string() : "not installed"));
  }
}

}  // namespace

void add_backend_commands(const Command& program) {
  const Command check = program.add("doctor", "Name the hardware, and check every device");
  check.action<DeviceFlags>(doctor).add_to(check);

  const Command backend = program.add("backend", "Manage XLA's plugins");
  backend.add("list", "Show each plugin's pinned wheel, and the file that would be used").on_run(list);
  const Command fetch = backend.add("install", "Fetch a plugin with pip");
  fetch.argument(
      "NAME", fetch.action<std::string>([](const std::string& name) { print(install(name).string() + "\n"); }),
      "auto, cpu, cuda, cuda12, cuda13, cuda-compiler or tpu; auto goes by the hardware, and cuda by the driver");
}

}  // namespace ablate
