#include "ablate/runtime/plugins.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "ablate/base/error.h"
#include "ablate/base/log.h"
#include "ablate/base/process.h"
#include "ablate/runtime/cuda_driver.h"

namespace ablate {
namespace {

fs::path install_folder(const PluginWheel& wheel) { return cache_directory() / "plugins" / wheel.backend; }

std::optional<fs::path> library_in(const fs::path& folder, const PluginWheel& wheel) {
  std::error_code error;
  return fs::exists(folder / wheel.library, error) ? std::optional(folder / wheel.library) : std::nullopt;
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
std::optional<fs::path> library_under(const fs::path& prefix, const PluginWheel& wheel) {
  for (const char* lib : {"lib", "lib64"}) {
    std::error_code error;
    for (const auto& entry : fs::directory_iterator(prefix / lib, error)) {
      if (!entry.path().filename().native().starts_with("python")) continue;
      for (const char* packages : {"site-packages", "dist-packages"}) {
        if (auto library = library_in(entry.path() / packages, wheel)) return library;
      }
    }
  }
  return std::nullopt;
}

// The last resort, since it starts Python.
std::optional<fs::path> library_on_python_path(const PluginWheel& wheel) {
  const auto python = find_program("python3");
  if (!python) return std::nullopt;
  using enum ProcessOptions::Stream;
  const ProcessResult listing =
      run_process({*python, "-c", "import sys; print(*sys.path[1:], sep='\\n')"}, {kCapture, kDiscard});
  for (const std::string& folder : split(listing.output, '\n')) {
    if (folder.empty()) continue;
    if (auto library = library_in(folder, wheel)) return library;
  }
  return std::nullopt;
}

}  // namespace

const std::vector<PluginWheel>& plugin_wheels() {
  static const std::vector<PluginWheel> kWheels = {
      {"cpu", Platform::kCpu, "xla-cpu-pjrt==0.0.1", "xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so"},
      // The extra brings the plugin's own wheel and the NVIDIA libraries that match it, and not JAX.
      {"cuda", Platform::kGpu, "jax-cuda13-plugin[with-cuda]==0.11.2", "jax_plugins/xla_cuda13/xla_cuda_plugin.so"},
      {"cuda12", Platform::kGpu, "jax-cuda12-plugin[with-cuda]==0.11.2", "jax_plugins/xla_cuda12/xla_cuda_plugin.so"},
      {"tpu", Platform::kTpu, "libtpu==0.0.55", "libtpu/libtpu.so"},
  };
  return kWheels;
}

const PluginWheel& best_wheel(Platform platform) {
  const int cuda = platform == Platform::kGpu ? CudaDriver::installed().best_cuda() : 0;
  return *std::ranges::find_if(plugin_wheels(), [&](const PluginWheel& wheel) {
    return wheel.platform == platform && cuda_version_of(wheel.library) == cuda;
  });
}

std::optional<fs::path> find_plugin(const PluginWheel& wheel) {
  if (auto named = named_plugin(); named && platform_of(*named) == wheel.platform) return named;
  if (auto installed = library_in(install_folder(wheel), wheel)) return installed;
  if (auto beside = library_under(executable_path().parent_path().parent_path(), wheel)) return beside;
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    const auto prefix = environment(variable);
    if (auto active = prefix ? library_under(*prefix, wheel) : std::nullopt) return active;
  }
  return library_on_python_path(wheel);
}

std::optional<fs::path> find_plugin(Platform platform) {
  const PluginWheel& best = best_wheel(platform);
  std::optional<fs::path> library = find_plugin(best);
  for (const PluginWheel& wheel : plugin_wheels()) {
    if (!library && wheel.platform == platform && &wheel != &best) library = find_plugin(wheel);
  }
  return library;
}

fs::path require_plugin(Platform platform) {
  if (const auto library = find_plugin(platform)) return *library;
  fail("the XLA plugin for {} is not installed; run `ablate backend install {}`", platform_name(platform),
       best_wheel(platform).backend);
}

fs::path install_plugin(const PluginWheel& wheel) {
  const fs::path folder = install_folder(wheel);
  FileLock lock(folder.string() + ".lock");
  lock.lock();
  if (const auto installed = library_in(folder, wheel)) return *installed;

  const auto python = find_program("python3");
  if (!python) fail("python3 with pip is needed to fetch {}; install it, or set ABLATE_PJRT_PLUGIN", wheel.requirement);
  // An interrupted install must not look like a finished one.
  const fs::path staging = folder.string() + ".partial";
  fs::remove_all(staging);
  // The libraries do not use Python, so any interpreter may fetch the wheels made for this version. An older pip still
  // holds its own against their needs, and would download every release of every NVIDIA library in search of a match.
  std::vector<std::string> command = {*python,
                                      "-m",
                                      "pip",
                                      "install",
                                      "--disable-pip-version-check",
                                      "--only-binary=:all:",
                                      "--python-version=3.12",
                                      "--ignore-requires-python",
                                      "--no-compile",
                                      "--target",
                                      staging};
  // It may be several of pip's arguments.
  for (const std::string& word : split(wheel.requirement, ' ')) command.push_back(word);
  const ProcessResult pip = run_process(command, {ProcessOptions::Stream::kToErrors});
  if (pip.status != 0 || !library_in(staging, wheel)) {
    fs::remove_all(staging);
    fail("pip could not install {}; see its message above", wheel.requirement);
  }
  fs::remove_all(folder);
  fs::rename(staging, folder);
  return *library_in(folder, wheel);
}

int cuda_version_of(const fs::path& plugin) {
  const fs::path package = plugin.parent_path().filename();
  return package == "xla_cuda13" ? 13 : package == "xla_cuda12" ? 12 : 0;
}

std::optional<fs::path> cuda_toolkit_beside(const fs::path& plugin) {
  const fs::path packages = plugin.parent_path().parent_path().parent_path();
  const fs::path toolkit = packages / "nvidia" / (cuda_version_of(plugin) == 12 ? "cuda_nvcc" : "cu13");
  std::error_code error;
  return fs::exists(toolkit / "bin/ptxas", error) ? std::optional(toolkit) : std::nullopt;
}

std::optional<std::string> cuda_mismatch(const fs::path& plugin) {
  const int cuda = cuda_version_of(plugin);
  if (cuda == 0) return std::nullopt;
  const CudaDriver& driver = CudaDriver::installed();
  if (const auto obstacle = driver.obstacle(12)) return *obstacle + "; upgrade it, or use --device cpu";
  const auto obstacle = driver.obstacle(cuda);
  return obstacle ? std::optional(*obstacle + "; run `ablate backend install cuda12`") : std::nullopt;
}

void require_hardware(Platform platform) {
  // A plugin that the user names may reach its devices in another way, and will say so if it cannot. But without a TPU,
  // libtpu hangs on the metadata server unless it is told not to ask.
  const auto named = has_hardware(platform) ? std::nullopt : named_plugin();
  const bool may_hang = platform == Platform::kTpu && environment("TPU_SKIP_MDS_QUERY") != "1";
  if (named && platform_of(*named) == platform && !may_hang) return;
  if (const auto problem = hardware_problem(platform)) fail("{}", *problem);
}

void remove_stale_tpu_lock() {
  // XLA's source has the first folder, and libtpu's releases take the temporary one.
  for (const std::string& folder : {std::string("/tmp"), environment("TMPDIR").value_or("/tmp")}) {
    const std::string path = folder + "/libtpu_lockfile";
    const int descriptor = ::open(path.c_str(), O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0) continue;
    if (::lockf(descriptor, F_TLOCK, 0) == 0) ::unlink(path.c_str());
    ::close(descriptor);
  }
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
