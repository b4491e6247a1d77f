#include "ablate/runtime/plugins.h"

#include <array>

#include "ablate/base/error.h"
#include "ablate/base/log.h"
#include "ablate/base/process.h"

namespace ablate {
namespace {

struct Wheel {
  const char* backend;  // as `ablate backend install` names it
  const char* requirement;
  std::vector<const char*> libraries;  // under site-packages; the first is the pinned wheel's
};

// StableHLO text has no compatibility promise, so the versions are pinned.
const Wheel& wheel_of(Platform platform) {
  static const std::array<Wheel, 3> kWheels = {{
      {"cpu", "xla-cpu-pjrt==0.0.1", {"xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so"}},
      // The extra brings jax-cuda13-pjrt and the NVIDIA libraries that match it, and not JAX.
      {"cuda",
       "jax-cuda13-plugin[with-cuda]==0.11.2",
       {"jax_plugins/xla_cuda13/xla_cuda_plugin.so", "jax_plugins/xla_cuda12/xla_cuda_plugin.so"}},
      {"tpu", "libtpu==0.0.55", {"libtpu/libtpu.so"}},
  }};
  return kWheels.at(static_cast<size_t>(platform));
}

fs::path install_folder(Platform platform) { return cache_directory() / "plugins" / wheel_of(platform).backend; }

std::optional<fs::path> library_in(const fs::path& folder, Platform platform) {
  for (const char* library : wheel_of(platform).libraries) {
    if (std::error_code error; fs::exists(folder / library, error)) return folder / library;
  }
  return std::nullopt;
}

Platform platform_of(const fs::path& library) {
  const std::string name = lowercase(library.filename().string());
  if (name.find("tpu") != std::string::npos) return Platform::kTpu;
  if (name.find("cuda") != std::string::npos || name.find("gpu") != std::string::npos) return Platform::kGpu;
  return Platform::kCpu;
}

std::optional<fs::path> named_plugin() {
  const auto named = environment("ABLATE_PJRT_PLUGIN");
  if (!named) return std::nullopt;
  if (!fs::is_regular_file(*named)) {
    reject("ABLATE_PJRT_PLUGIN: there is no file {}; name the plugin's .so file, or unset the variable", *named);
  }
  return fs::absolute(*named);
}

// A prefix is a virtual environment, ~/.local or /usr/local, where Debian's Python has dist-packages.
std::optional<fs::path> library_under(const fs::path& prefix, Platform platform) {
  for (const char* lib : {"lib", "lib64"}) {
    std::error_code error;
    for (const auto& entry : fs::directory_iterator(prefix / lib, error)) {
      if (!entry.path().filename().native().starts_with("python")) continue;
      for (const char* packages : {"site-packages", "dist-packages"}) {
        if (auto library = library_in(entry.path() / packages, platform)) return library;
      }
    }
  }
  return std::nullopt;
}

// The last resort, since it starts Python.
std::optional<fs::path> library_on_python_path(Platform platform) {
  const auto python = find_program("python3");
  if (!python) return std::nullopt;
  using enum ProcessOptions::Stream;
  const ProcessResult listing =
      run_process({*python, "-c", "import sys; print(*sys.path[1:], sep='\\n')"}, {kCapture, kDiscard});
  for (const std::string& folder : split(listing.output, '\n')) {
    if (folder.empty()) continue;
    if (auto library = library_in(folder, platform)) return library;
  }
  return std::nullopt;
}

}  // namespace

std::optional<fs::path> find_plugin(Platform platform) {
  if (auto named = named_plugin(); named && platform_of(*named) == platform) return named;
  if (auto installed = library_in(install_folder(platform), platform)) return installed;
  if (auto beside = library_under(executable_path().parent_path().parent_path(), platform)) return beside;
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    const auto prefix = environment(variable);
    if (auto active = prefix ? library_under(*prefix, platform) : std::nullopt) return active;
  }
  return library_on_python_path(platform);
}

fs::path require_plugin(Platform platform) {
  if (const auto library = find_plugin(platform)) return *library;
  fail("the XLA plugin for {} is not installed; run `ablate backend install {}`", platform_name(platform),
       wheel_of(platform).backend);
}

std::optional<fs::path> cuda_toolkit_beside(const fs::path& plugin) {
  const fs::path package = plugin.parent_path();
  const fs::path toolkit =
      package.parent_path().parent_path() / "nvidia" / (package.filename() == "xla_cuda12" ? "cuda_nvcc" : "cu13");
  std::error_code error;
  return fs::exists(toolkit / "bin/ptxas", error) ? std::optional(toolkit) : std::nullopt;
}

std::string plugin_requirement(Platform platform) { return wheel_of(platform).requirement; }

fs::path install_plugin(Platform platform) {
  const Wheel& wheel = wheel_of(platform);
  const fs::path folder = install_folder(platform);
  FileLock lock(folder.string() + ".lock");
  lock.lock();
  if (const auto installed = library_in(folder, platform)) return *installed;

  const auto python = find_program("python3");
  if (!python) fail("python3 with pip is needed to fetch {}; install it, or set ABLATE_PJRT_PLUGIN", wheel.requirement);
  // An interrupted install must not look like a finished one.
  const fs::path staging = folder.string() + ".partial";
  fs::remove_all(staging);
  // The libraries do not use Python, so any interpreter may fetch the wheels made for this version. An older pip still
  // holds its own against their needs, and would download every release of every NVIDIA library in search of a match.
  const ProcessResult pip = run_process(
      {*python, "-m", "pip", "install", "--disable-pip-version-check", "--only-binary=:all:", "--python-version=3.12",
       "--ignore-requires-python", "--no-compile", "--target", staging, wheel.requirement},
      {ProcessOptions::Stream::kToErrors});
  if (pip.status != 0 || !library_in(staging, platform)) {
    fs::remove_all(staging);
    fail("pip could not install {}; see its message above", wheel.requirement);
  }
  fs::remove_all(folder);
  fs::rename(staging, folder);
  return *library_in(folder, platform);
}

Platform choose_platform(const std::string& device) {
  for (const Platform platform : {Platform::kCpu, Platform::kGpu, Platform::kTpu}) {
    if (device == platform_name(platform)) return platform;
  }
  if (device != "auto") reject("--device cannot be '{}'; {}", device, suggest(device, {"auto", "cpu", "gpu", "tpu"}));
  if (const auto named = named_plugin()) return platform_of(*named);
  // A TPU bills by the hour, so a missing plugin is an error there, not a reason to use the CPU.
  if (has_hardware(Platform::kTpu)) return Platform::kTpu;
  if (!has_hardware(Platform::kGpu)) return Platform::kCpu;
  if (find_plugin(Platform::kGpu)) return Platform::kGpu;
  log_warning("this machine has an NVIDIA GPU, but the CPU will be used; run `ablate backend install cuda`");
  return Platform::kCpu;
}

}  // namespace ablate
