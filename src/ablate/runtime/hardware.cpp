#include "ablate/runtime/hardware.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>

#include "ablate/base/text.h"

namespace ablate {
namespace {

std::string first_line(const fs::path& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

// Entries come and go under /proc, and many are closed to us.
std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    entries.push_back(entry->path());
  }
  return entries;
}

int64_t tpu_chips_on_bus(const fs::path& root) {
  constexpr std::array kTpuDeviceIds = {"0x0027", "0x0056", "0x005e", "0x0062", "0x0063", "0x006f", "0x0076"};
  return std::ranges::count_if(entries_of(root / "sys/bus/pci/devices"), [&](const fs::path& device) {
    return first_line(device / "vendor") == "0x1ae0" &&
           std::ranges::count(kTpuDeviceIds, first_line(device / "device")) > 0;
  });
}

// v2 to v4 appear as /dev/accelN, later ones as /dev/vfio/N.
bool is_tpu_device_file(const fs::path& path) {
  const std::string name = path.filename();
  if (path.parent_path().filename() == "vfio") return parse_integer(name).has_value();
  return name.starts_with("accel") && parse_integer(name.substr(5));
}

std::vector<fs::path> tpu_device_files(const fs::path& root) {
  std::vector<fs::path> files = entries_of(root / "dev");
  // Other hardware uses vfio too.
  if (tpu_chips_on_bus(root) > 0) std::ranges::copy(entries_of(root / "dev/vfio"), std::back_inserter(files));
  std::erase_if(files, [](const fs::path& path) { return !is_tpu_device_file(path); });
  return files;
}

std::optional<std::string> tpu_holder(const fs::path& root) {
  for (const fs::path& process : entries_of(root / "proc")) {
    const auto pid = parse_integer(process.filename().string());
    if (!pid || *pid == ::getpid()) continue;
    for (const fs::path& descriptor : entries_of(process / "fd")) {
      std::error_code error;
      if (!is_tpu_device_file(fs::read_symlink(descriptor, error))) continue;
      return strf(
          "the TPU is in use by process {0} ({1}), and admits one process; wait for it, or stop it with `kill {0}`",
          *pid, first_line(process / "comm"));
    }
  }
  return std::nullopt;
}

std::optional<std::string> tpu_problem(const fs::path& root) {
  const std::vector<fs::path> files = tpu_device_files(root);
  if (const int64_t chips = tpu_chips_on_bus(root); files.empty() && chips > 0) {
    return strf(
        "the PCI bus has {} TPU chips, but there is no device file (/dev/accel* or /dev/vfio/N); in a container, pass "
        "the devices in; on a VM the driver did not load, so restart the VM or create it again",
        chips);
  }
  if (files.empty())
    return "there is no TPU device file (/dev/accel* or /dev/vfio/N); run on a TPU VM, or use --device cpu";
  if (::access(files[0].c_str(), R_OK | W_OK) != 0) {
    return strf("this user may not open {}; change its permissions, or join its group", files[0].string());
  }
  return tpu_holder(root);
}

std::string processor_field(std::string_view name) {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with(name)) return std::string(trim(std::string_view(line).substr(line.find(':') + 1)));
  }
  return "unknown";
}

// The usual way to keep a program off the GPUs.
bool gpus_are_hidden() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return visible != nullptr && (visible[0] == '\0' || visible[0] == '-');
}

}  // namespace

std::string platform_name(Platform platform) {
  constexpr std::array kNames = {"cpu", "gpu", "tpu"};
  return kNames.at(static_cast<size_t>(platform));
}

bool has_hardware(Platform platform, const fs::path& root) {
  switch (platform) {
    case Platform::kGpu:
      return !gpus_are_hidden() &&
             (fs::exists(root / "dev/nvidiactl") || fs::exists(root / "usr/lib/wsl/lib/libcuda.so"));
    case Platform::kTpu: return tpu_chips_on_bus(root) > 0 || !tpu_device_files(root).empty();
    case Platform::kCpu: break;
  }
  return true;
}

int64_t tpu_chip_count() { return std::ssize(tpu_device_files("/")); }

std::optional<std::string> hardware_problem(Platform platform, const fs::path& root) {
  if (platform == Platform::kTpu) return tpu_problem(root);
  if (has_hardware(platform, root)) return std::nullopt;
  if (gpus_are_hidden()) return "CUDA_VISIBLE_DEVICES hides every GPU; unset it, or use --device cpu";
  return "there is no NVIDIA device file (/dev/nvidiactl); install the driver and check `nvidia-smi`, start the "
         "container with --gpus, or use --device cpu";
}

std::string processor_name() { return processor_field("model name"); }

std::string processor_features() { return processor_field("flags"); }

}  // namespace ablate
