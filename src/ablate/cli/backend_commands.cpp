#include "ablate/cli/command.h"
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

// A Python that came with JAX has accelerator plugins of other versions, so only the CPU's is taken as it is found.
fs::path install_for_hardware() {
  for (const Platform platform : {Platform::kTpu, Platform::kGpu}) {
    if (has_hardware(platform)) return install_plugin(platform);
  }
  const auto found = find_plugin(Platform::kCpu);
  return found ? *found : install_plugin(Platform::kCpu);
}

void install(const std::string& name) {
  if (name == "auto") return print(install_for_hardware().string() + "\n");
  if (name != "cpu" && name != "cuda" && name != "gpu" && name != "tpu")
    reject("there is no backend '{}'; {}", name, suggest(name, {"auto", "cpu", "cuda", "tpu"}));
  print(install_plugin(choose_platform(name == "cuda" ? "gpu" : name)).string() + "\n");
}

void list() {
  for (const Platform platform : {Platform::kCpu, Platform::kGpu, Platform::kTpu}) {
    const auto library = find_plugin(platform);
    print(strf("{:5} {:38} {}\n", platform == Platform::kGpu ? "cuda" : platform_name(platform),
               plugin_requirement(platform), library ? library->string() : "not installed"));
  }
}

}  // namespace

void add_backend_commands(const Command& program) {
  const Command check = program.add("doctor", "Name the hardware, and check every device");
  check.action<DeviceFlags>(doctor).add_to(check);

  const Command backend = program.add("backend", "Manage XLA's plugins");
  backend.add("list", "Show each plugin's pinned wheel, and the file that would be used").on_run(list);
  const Command fetch = backend.add("install", "Fetch a plugin with pip");
  fetch.argument("NAME", fetch.action<std::string>(install), "auto, cpu, cuda or tpu; auto goes by the hardware");
}

}  // namespace ablate
