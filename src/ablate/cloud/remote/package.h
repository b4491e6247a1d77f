#pragma once

#include <string>
#include <vector>

#include "ablate/cloud/remote/workers.h"
#include "ablate/runtime/hardware.h"

namespace ablate::cloud {

inline constexpr const char* kPackageFolder = ".ablate/package";  // the program is bin/ablate in it

inline constexpr const char* kInstallLibtpu = R"([ -n "$ABLATE_PJRT_PLUGIN" ] || ablate backend install tpu)";

// Make one host of a slice, which has four chips, act as a whole TPU.
const Variables& lone_host_variables();

// Lays out this program and its libraries as they run from any folder, as links to the files here.
void link_package(const fs::path& folder);

// Makes `ablate` on the workers the same as this one.
void ship_package(const Workers& workers);

// Installs the platform's XLA plugin, except on a worker where ABLATE_PJRT_PLUGIN names one. A worker that cannot fetch
// it gets this machine's. Needs the package.
void provide_plugin(const Workers& workers, Platform platform);

// Runs `ablate doctor` on each worker, and gives what each said. Throws if one fails. Needs both of the above.
// Each host of a slice is checked alone, so that a faulty one cannot leave the others waiting.
std::vector<std::string> verify_devices(const Workers& workers);

}  // namespace ablate::cloud
