#include "ablate/runtime/memory/host_memory.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "ablate/base/text.h"

namespace ablate {
namespace {

bool lists_memory(std::string_view names) { return std::ranges::count(split(names, ','), "memory") > 0; }

// From lines such as "4:memory:/slurm/job_7" in v1, and "0::/user.slice" in v2.
std::optional<fs::path> own_cgroup(const fs::path& root, bool v2) {
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() >= 3 && (v2 ? fields[1].empty() : lists_memory(fields[1])))
      return join({fields.begin() + 2, fields.end()}, ":");
  }
  return std::nullopt;
}

// The files that may hold a limit on this process, given a line of mountinfo.
std::vector<fs::path> limit_files(const fs::path& root, const std::string& mount) {
  const std::vector<std::string> fields = split(mount, ' ');
  const auto dash = std::ranges::find(fields, "-");
  if (dash - fields.begin() < 6 || fields.end() - dash < 4) return {};
  const bool v2 = dash[1] == "cgroup2";
  if (!v2 && (dash[1] != "cgroup" || !lists_memory(dash[3]))) return {};
  const auto group = own_cgroup(root, v2);
  if (!group) return {};
  const char* name = v2 ? "memory.max" : "memory.limit_in_bytes";
  fs::path folder = root / fs::path(fields[4]).relative_path();
  std::vector<fs::path> files = {folder / name};
  // A container has only its own part of the tree mounted, but may be told its group's whole path.
  for (const fs::path& part : group->lexically_relative(fields[3])) {
    if (part == "..") break;
    files.push_back((folder /= part) / name);
  }
  return files;
}

}  // namespace

std::optional<int64_t> cgroup_memory_limit(const fs::path& root) {
  constexpr int64_t kNoLimit = int64_t{1} << 62;  // v1 writes a number above this, and v2 "max"
  int64_t least = kNoLimit;
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string mount; std::getline(mounts, mount);) {
    for (const fs::path& file : limit_files(root, mount)) {
      std::string value;
      std::ifstream(file) >> value;
      least = std::min(least, parse_integer(value).value_or(kNoLimit));
    }
  }
  return least < kNoLimit ? std::optional(least) : std::nullopt;
}

int64_t host_memory_bytes() {
  const int64_t physical = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGE_SIZE);
  auto least = static_cast<rlim_t>(std::min(physical, cgroup_memory_limit().value_or(physical)));
  // Linux does not enforce the first, but batch systems state a job's memory in it.
  for (const auto resource : {RLIMIT_RSS, RLIMIT_AS}) {
    if (rlimit limit{}; ::getrlimit(resource, &limit) == 0) least = std::min(least, limit.rlim_cur);
  }
  return static_cast<int64_t>(least);
}

}  // namespace ablate
