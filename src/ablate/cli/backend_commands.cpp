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

void install(const std::string& name) {
  if (name != "cpu" && name != "cuda" && name != "gpu" && name != "tpu")
    reject("there is no backend '{}'; {}", name, suggest(name, {"cpu", "cuda", "tpu"}));
  print(install_plugin(choose_platform(name == "cuda" ? "gpu" : name)).string() + "\n");
}

}  // namespace

void add_backend_commands(const Command& program) {
  const Command check = program.add("doctor", "Name the hardware, and check every device");
  check.action<DeviceFlags>(doctor).add_to(check);

  const Command fetch = program.add("backend", "Manage XLA's plugins").add("install", "Fetch a plugin with pip");
  fetch.argument("NAME", fetch.action<std::string>(install), "cpu, cuda or tpu");
}

}  // namespace ablate
