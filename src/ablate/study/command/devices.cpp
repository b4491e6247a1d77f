#include "ablate/study/command/devices.h"

#include <algorithm>

#include "ablate/base/error.h"
#include "ablate/base/parallel.h"
#include "ablate/base/process.h"
#include "ablate/study/config/study_file.h"

namespace ablate {
namespace {

// As CUDA reads it, a list ends at a negative entry.
std::vector<std::string> listed_devices(const std::string& text, char separator) {
  std::vector<std::string> names;
  for (const std::string& entry : split(text, separator)) {
    if (trim(entry).empty() || trim(entry).starts_with('-')) break;
    names.emplace_back(trim(entry));
  }
  return names;
}

std::vector<std::string> granted_gpus() {
  return listed_devices(environment("CUDA_VISIBLE_DEVICES").value_or(""), ',');
}

std::vector<std::string> visible_gpus() {
  if (std::vector<std::string> granted = granted_gpus(); !granted.empty()) return granted;
  if (const auto problem = hardware_problem(Platform::kGpu)) fail("{}", *problem);
  using enum ProcessOptions::Stream;
  const ProcessResult listing =
      run_process({"nvidia-smi", "--query-gpu=index", "--format=csv,noheader"}, {kCapture, kCapture});
  if (listing.status != 0)
    fail("nvidia-smi cannot list the GPUs; name them in CUDA_VISIBLE_DEVICES, or use --device cpu");
  return listed_devices(listing.output, '\n');
}

std::vector<std::string> visible_chips() {
  if (const auto granted = environment("TPU_VISIBLE_CHIPS")) return listed_devices(*granted, ',');
  if (const auto problem = hardware_problem(Platform::kTpu)) fail("{}", *problem);
  std::vector<std::string> chips(tpu_chip_count());
  for (size_t chip = 0; chip < chips.size(); ++chip) chips[chip] = std::to_string(chip);
  return chips;
}

// The chip acts as a whole TPU. Each release of libtpu knows one of the two names of these settings.
ScriptDevice tpu_chip(const std::string& chip) {
  constexpr int64_t kFirstPort = 8476;
  const std::string port = std::to_string(kFirstPort + parse_integer(chip).value_or(0));
  ScriptDevice device = {"TPU chip " + chip};
  for (const char* name :
       {"TPU_PROCESS_BOUNDS", "TPU_HOST_BOUNDS", "TPU_CHIPS_PER_PROCESS_BOUNDS", "TPU_CHIPS_PER_HOST_BOUNDS"})
    device.variables[name] = "1,1,1";
  device.variables["TPU_VISIBLE_CHIPS"] = device.variables["TPU_VISIBLE_DEVICES"] = chip;
  device.variables["TPU_PROCESS_PORT"] = device.variables["TPU_MESH_CONTROLLER_PORT"] = port;
  device.variables["TPU_PROCESS_ADDRESSES"] = device.variables["TPU_MESH_CONTROLLER_ADDRESS"] = "localhost:" + port;
  device.variables["CLOUD_TPU_TASK_ID"] = "0";
  device.variables["PJRT_DEVICE"] = "TPU";
  return device;
}

std::vector<ScriptDevice> all_script_devices(Platform platform, int64_t cpus) {
  std::vector<ScriptDevice> devices;
  if (platform == Platform::kTpu) {
    for (const std::string& chip : visible_chips()) devices.push_back(tpu_chip(chip));
  } else if (platform == Platform::kGpu) {
    for (const std::string& gpu : visible_gpus())
      devices.emplace_back(ScriptDevice{"GPU " + gpu}).variables["CUDA_VISIBLE_DEVICES"] = gpu;
  } else {
    ScriptDevice cpu = {"CPU"};
    if (has_hardware(Platform::kGpu) || !granted_gpus().empty()) cpu.variables["CUDA_VISIBLE_DEVICES"] = "";
    devices.assign(cpus, cpu);
  }
  return devices;
}

}  // namespace

std::string device_for_study(const fs::path& study, const std::vector<std::string>& sets, const std::string& device) {
  // A pipe can be read only once.
  if (device != "auto" || !fs::is_regular_file(study)) return device;
  const StudyFile file = read_study_file(study, sets);
  if (!(file.settings.empty() ? file : file.settings.front()).sections.contains("command")) return device;
  if (has_hardware(Platform::kTpu)) return "tpu";
  return has_hardware(Platform::kGpu) || !granted_gpus().empty() ? "gpu" : "cpu";
}

std::vector<ScriptDevice> script_devices(Platform platform, int64_t asked) {
  std::vector<ScriptDevice> devices = all_script_devices(platform, std::max<int64_t>(1, asked));
  if (std::ssize(devices) < std::max<int64_t>(1, asked))
    reject("--devices {}: this machine has only {}", asked, count_of(std::ssize(devices), "device"));
  if (asked > 0) devices.resize(asked);
  if (devices.size() == 1) return devices;
  const std::string threads = std::to_string(std::max<int64_t>(1, core_count() / std::ssize(devices)));
  for (const char* name : {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"}) {
    // The user's number for OpenMP holds for the others too.
    if (environment(name) || environment("OMP_NUM_THREADS")) continue;
    for (ScriptDevice& device : devices) device.variables[name] = threads;
  }
  return devices;
}

}  // namespace ablate
