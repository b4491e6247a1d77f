#include "ablate/runtime/compile/tpu_compiler.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "ablate/runtime/pjrt.h"

namespace ablate {
namespace {

struct Generation {
  const char* name;
  const char* compiler_name;
  int64_t counted_per_chip;  // the N of a type's name counts cores or chips
  int64_t devices_per_chip;
  double device_gib;  // what the compiler lets programs use, which is less than the memory installed
  size_t dimensions;
};

constexpr std::array<Generation, 7> kGenerations = {{
    {"v2", "v2", 2, 2, 7.48, 2},
    {"v3", "v3", 2, 2, 15.48, 2},
    {"v4", "v4", 2, 1, 30.75, 3},
    {"v5litepod", "v5e", 1, 1, 15.75, 2},
    {"v5p", "v5", 2, 1, 95.73, 3},
    {"v6e", "v6e", 1, 1, 31.24, 2},
    {"tpu7x", "tpu7x", 2, 2, 94.74, 3},
}};

// The squarest grid, with the longer sides last: 2x4, 2x2x4. One host's four chips are 2x2x1.
std::vector<int64_t> chip_grid(int64_t chips, size_t dimensions) {
  if (chips == 4 && dimensions == 3) return {2, 2, 1};
  std::vector<int64_t> sides(dimensions, 1);
  for (size_t axis = 0; chips > 1; chips /= 2, ++axis) sides[dimensions - 1 - axis % dimensions] *= 2;
  return sides;
}

}  // namespace

TpuType TpuType::parse(const std::string& name) {
  const size_t dash = name.rfind('-');
  const std::string family = name.substr(0, dash) == "v5e" ? "v5litepod" : name.substr(0, dash);
  const auto* generation = std::ranges::find(kGenerations, family, &Generation::name);
  const int64_t count = dash == std::string::npos ? 0 : parse_integer(name.substr(dash + 1)).value_or(0);
  const bool known = generation != kGenerations.end();
  const int64_t chips = known ? count / generation->counted_per_chip : 0;
  const bool single = known && count == 1 && generation->counted_per_chip == 1;
  if (!single && (chips < 4 || chips > 4096 || !std::has_single_bit(static_cast<uint64_t>(count)))) {
    reject(
        "'{}' is not a TPU type; give v2-8, v3-8, v4-8, v5litepod-4, v5p-8, v6e-4 or tpu7x-8, or one of them with a "
        "larger power of two, or v5litepod-1 or v6e-1",
        name);
  }
  const bool one_host = chips <= (generation->counted_per_chip == 1 ? 8 : 4);
  return {
      .name = strf("{}-{}", family, count),
      .topology = strf("{}:{}", generation->compiler_name, join_numbers(chip_grid(chips, generation->dimensions), "x")),
      .chips = chips,
      .hosts = one_host ? 1 : chips / 4,
      .devices = chips * generation->devices_per_chip,
      .device_memory = static_cast<int64_t>(generation->device_gib * (1U << 30U)),
      .megacore = generation->counted_per_chip > generation->devices_per_chip};
}

OfflineCompiler tpu_compiler(const TpuType& type) {
  // These keep libtpu off the metadata server and its lock file, and quieten it.
  ::setenv("TPU_SKIP_MDS_QUERY", "1", 1);
  ::setenv("ALLOW_MULTIPLE_LIBTPU_LOAD", "1", 1);
  ::setenv("TPU_ACCELERATOR_TYPE", type.name.c_str(), 1);
  ::setenv("TPU_WORKER_HOSTNAMES", "localhost", 1);
  ::setenv("TPU_WORKER_ID", "0", 1);
  ::setenv("TPU_LOG_DIR", "disabled", 0);
  const Pjrt& api = Pjrt::load(Platform::kTpu);

  const PjrtOptions settings = {
      {"chip_config_name", std::string(type.megacore ? "megacore" : "default")},
      {"chips_per_host_bounds", type.chips == 1 ? Shape{1, 1, 1} : Shape{2, type.chips / type.hosts / 2, 1}}};
  OfflineCompiler compiler(Platform::kTpu, api.topology(type.topology, settings), type.name);
  if (compiler.devices() != type.devices || compiler.hosts() != type.hosts) {
    fail("libtpu gives {} {} devices on {} hosts, where {} on {} were expected", type.name, compiler.devices(),
         compiler.hosts(), type.devices, type.hosts);
  }
  return compiler;
}

}  // namespace ablate
