#include "ablate/cloud/remote/package.h"

#include <algorithm>
#include <array>
#include <map>

#include "ablate/base/log.h"
#include "ablate/cloud/remote/copy.h"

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
  if (const char* licences = "share/ablate/licenses"; fs::exists(prefix / licences))
    files[licences] = prefix / licences;
  for (const auto& [name, file] : files) {
    fs::create_directories((folder / name).parent_path());
    fs::create_symlink(file, folder / name);
  }
}

void ship_package(const Workers& workers) {
  const TemporaryFolder links;
  link_package(links.path());
  log_info("bringing ablate up to date on {}", workers.tpu());
  send(workers, {.here = links.path(), .there = kPackageFolder, .follows_links = true});
}

void install_libtpu(const Workers& workers) {
  log_info("making sure of libtpu on {}", workers.tpu());
  workers.check({bash(kInstallLibtpu)}, "install libtpu");
}

std::vector<std::string> verify_devices(const Workers& workers) {
  constexpr const char* kCheck = R"sh(
if ((ABLATE_WORKERS > 1)); then eval "$1"; fi
if [[ -n $ABLATE_PJRT_PLUGIN ]]; then device=auto; else device=tpu; fi
timeout --verbose 600 ablate doctor --device "$device")sh";
  return workers.check({bash(kCheck, {shell_exports(lone_host_variables())})}, "verify the devices");
}

}  // namespace ablate::cloud
