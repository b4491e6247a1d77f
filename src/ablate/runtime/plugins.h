#pragma once

#include "ablate/runtime/hardware.h"

namespace ablate {

// The PJRT library for a platform: ABLATE_PJRT_PLUGIN if it is for that platform, then one that `install_plugin`
// fetched, then one that pip installed beside this program, then one in the active Python environment.
std::optional<fs::path> find_plugin(Platform platform);
// Throws an error that says how to get it.
fs::path require_plugin(Platform platform);

// Where NVIDIA's wheels beside a CUDA plugin keep ptxas and libdevice, if they are there.
std::optional<fs::path> cuda_toolkit_beside(const fs::path& plugin);

// The pinned wheel, as pip takes it.
std::string plugin_requirement(Platform platform);
// Fetches the pinned wheel with pip, and gives the library's path.
fs::path install_plugin(Platform platform);

// `device` is auto, cpu, gpu or tpu. Auto takes the plugin that ABLATE_PJRT_PLUGIN names, or else the best hardware.
Platform choose_platform(const std::string& device);

}  // namespace ablate
