#include "ablate/cloud/remote/package.h"

#include <algorithm>
#include <array>
#include <map>

#include "ablate/base/log.h"
#include "ablate/cloud/remote/copy.h"
#include "ablate/cloud/remote/provide.h"
#include "ablate/runtime/plugins.h"
#include "ablate/study/loop/python_package.h"

namespace ablate::cloud {
namespace {

// These must be the machine's own.
bool is_of_glibc(std::string_view name) {
  constexpr std::array kLibraries = {"libc.",      "libm.",    "libdl.",  "librt.",  "libpthread.",
                                     "libresolv.", "libutil.", "libanl.", "libmvec."};
  return std::ranges::any_of(kLibraries, [&](const char* library) { return name.starts_with(library); });
}

// In an installed tree the loader finds them in lib/ablate, and in a build tree in the conda environment.
void add_libraries_of(const fs::path& program, std::map<std::string, fs::path>& files) {
  constexpr std::string_view kArrow = " => ";
  ProcessOptions options = kCaptured;
  options.environment = {{"LD_LIBRARY_PATH", std::nullopt}, {"LD_PRELOAD", std::nullopt}};
  const ProcessResult listing = run_process({"ldd", program}, options);
  if (listing.status != 0 || listing.output.find("=> not found") != std::string::npos) {
    fail("cannot find the libraries of {}; install ablate again", program.string());
  }
  for (const std::string& line : split(listing.output, '\n')) {
    const size_t arrow = line.find(kArrow);
    if (arrow == std::string::npos) continue;
    const std::string name(trim(line.substr(0, arrow)));
    const size_t start = arrow + kArrow.size();
    if (is_of_glibc(name) || name.starts_with('/')) continue;
    files["lib/ablate/" + name] = line.substr(start, line.rfind(" (0x") - start);
  }
}

void send_plugin(const Workers& workers, const PluginWheel& wheel) {
  constexpr const char* kCache = R"sh(printf %s "${ABLATE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ablate}")sh";
  const TemporaryFolder links;
  fs::create_directories((links.path() / wheel.library).parent_path());
  fs::create_symlink(install_plugin(wheel), links.path() / wheel.library);
  const std::string cache = workers.check({bash(kCache)}, "find the cache").front();
  send_whole(workers, links.path(), strf("{}/plugins/{}", cache, wheel.backend));
}

}  // namespace

// libtpu has had two names for some of these.
const Variables& lone_host_variables() {
  static const Variables kVariables = {{"TPU_PROCESS_BOUNDS", "1,1,1"},
                                       {"TPU_HOST_BOUNDS", "1,1,1"},
                                       {"TPU_CHIPS_PER_PROCESS_BOUNDS", "2,2,1"},
                                       {"TPU_CHIPS_PER_HOST_BOUNDS", "2,2,1"},
                                       {"TPU_VISIBLE_CHIPS", "0,1,2,3"},
                                       {"TPU_PROCESS_ADDRESSES", "localhost:8476"},
                                       {"TPU_PROCESS_PORT", "8476"},
                                       {"CLOUD_TPU_TASK_ID", "0"}};
  return kVariables;
}

void link_package(const fs::path& folder) {
  constexpr const char* kOnDemand = "lib/ablate/libablate_arrow.so";
  const fs::path program = executable_path();
  const fs::path prefix = program.parent_path().parent_path();
  std::map<std::string, fs::path> files = {{"bin/ablate", program}, {kOnDemand, prefix / kOnDemand}};
  add_libraries_of(program, files);
  add_libraries_of(prefix / kOnDemand, files);
  // Not the examples, since users keep data beside them.
  for (const char* part : {"share/ablate/licenses", kPythonPackageFolder}) {
    if (fs::exists(prefix / part)) files[part] = prefix / part;
  }
  for (const auto& [name, file] : files) {
    fs::create_directories((folder / name).parent_path());
    fs::create_symlink(file, folder / name);
  }
}

void ship_package(const Workers& workers) {
  const TemporaryFolder links;
  link_package(links.path());
  log_info("bringing ablate up to date on {}", workers.tpu());
  workers.each([&](const Host& worker, size_t /*place*/) {
    const Workers alone = workers.only(worker.index);
    try {
      send(alone, {.here = links.path(), .there = kPackageFolder, .follows_links = true});
    } catch (const MissingTool& error) {
      log_debug("{}", error.what());
      send_whole(alone, links.path(), kPackageFolder);
    }
  });
}

void provide_plugin(const Workers& workers, Platform platform) {
  // With no way to the index, pip would try for minutes.
  constexpr const char* kInstall =
      R"([ -n "$ABLATE_PJRT_PLUGIN" ] || PIP_RETRIES=2 PIP_NO_CACHE_DIR=1 ablate backend install "$1")";
  const PluginWheel& wheel = best_wheel(platform);
  log_info("making sure of {} on {}", wheel.requirement, workers.tpu());
  workers.each([&](const Host& worker, size_t /*place*/) {
    const Workers alone = workers.only(worker.index);
    const auto installs = [&] {
      const ProcessResult result = alone.run({bash(kInstall, {wheel.backend})}).front();
      if (result.status != 0) log_debug("{}", result.errors);
      return result.status == 0;
    };
    try {
      if (installs() || (provide(alone, Tool::kPip) && installs())) return;
    } catch (const MissingTool& error) {
      log_debug("{}", error.what());
    }
    log_info("{} cannot fetch it, so it is sent from here", workers.describe(worker));
    send_plugin(alone, wheel);
  });
}

std::vector<std::string> verify_devices(const Workers& workers) {
  constexpr const char* kCheck = R"sh(
if ((ABLATE_WORKERS > 1)); then eval "$1"; fi
if [[ -n $ABLATE_PJRT_PLUGIN ]]; then device=auto; else device=tpu; fi
timeout --verbose 600 ablate doctor --device "$device")sh";
  return workers.check({bash(kCheck, {shell_exports(lone_host_variables())})}, "verify the devices");
}

}  // namespace ablate::cloud
