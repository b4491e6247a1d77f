#pragma once

#include "ablate/runtime/hardware.h"

namespace ablate {

// A plugin as pip knows it. StableHLO text has no compatibility promise, so the versions are pinned.
struct PluginWheel {
  std::string backend;  // as `ablate backend install` names it
  Platform platform;
  std::string requirement;
  std::string library;  // under site-packages
};

const std::vector<PluginWheel>& plugin_wheels();
// For a GPU, that of the newest CUDA which the driver and the cards allow.
const PluginWheel& best_wheel(Platform platform);

// The wheel's library: one that `install_plugin` fetched, then one that pip installed beside this program, then one in
// the active Python environment. A plugin for its platform that ABLATE_PJRT_PLUGIN names comes before them all.
std::optional<fs::path> find_plugin(const PluginWheel& wheel);
// That of the best wheel, or else of another for the platform.
std::optional<fs::path> find_plugin(Platform platform);
// Throws an error that says how to get it.
fs::path require_plugin(Platform platform);

// Fetches the wheel with pip, and gives the library's path.
fs::path install_plugin(const PluginWheel& wheel);
inline fs::path install_plugin(Platform platform) { return install_plugin(best_wheel(platform)); }

// 12 or 13 for a plugin in its wheel's folder, and otherwise 0.
int cuda_version_of(const fs::path& plugin);
// Where NVIDIA's wheels beside a CUDA plugin keep ptxas and libdevice, if they are there.
std::optional<fs::path> cuda_toolkit_beside(const fs::path& plugin);
// Why a CUDA plugin is not for this machine's driver or cards, with what to do. It may still work, through NVIDIA's
// forward compatibility package or with the old card hidden.
std::optional<std::string> cuda_mismatch(const fs::path& plugin);

// Throws the reason why the platform's plugin should not be loaded here, if there is one.
void require_hardware(Platform platform);

// libtpu removes its lock file only when a process ends through `exit`, and no other user can open one that is left.
// A file that some process has locked stays.
void remove_stale_tpu_lock();

// `device` is auto, cpu, gpu or tpu. Auto takes the plugin that ABLATE_PJRT_PLUGIN names, or else the best hardware.
Platform choose_platform(const std::string& device);

}  // namespace ablate
