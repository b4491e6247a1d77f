#include "ablate/runtime/tpu_compiler.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <set>
#include <span>

#include "ablate/base/hash.h"
#include "ablate/base/log.h"
#include "ablate/runtime/client.h"
#include "ablate/runtime/compile_cache.h"
#include "ablate/runtime/compile_options.h"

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

// The optimized program is a protobuf, in which each op's estimate is JSON text.
int64_t estimated_cycles(const Pjrt& api, PJRT_Executable* executable) {
  constexpr std::string_view kMark = R"("estimated_cycles":")";
  Padded<PJRT_Program> program;
  Padded<PJRT_Executable_OptimizedProgram_Args> args;
  args.executable = executable;
  args.program = &program;
  api.check(api->PJRT_Executable_OptimizedProgram(&args));  // gives only the size
  std::string code(program.code_size, '\0');
  program.code = code.data();
  api.check(api->PJRT_Executable_OptimizedProgram(&args));
  int64_t cycles = 0;
  for (size_t at = code.find(kMark); at != std::string::npos; at = code.find(kMark, at)) {
    at += kMark.size();
    cycles += parse_integer(code.substr(at, code.find('"', at) - at)).value_or(0);
  }
  return cycles;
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

TpuCompiler::TpuCompiler(const TpuType& type) {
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
  const std::vector<PJRT_NamedValue> values = named_values(settings);
  Padded<PJRT_TopologyDescription_Create_Args> args;
  args.topology_name = type.topology.data();
  args.topology_name_size = type.topology.size();
  args.create_options = values.data();
  args.num_options = values.size();
  api.check(api->PJRT_TopologyDescription_Create(&args));
  topology_ = api.own(args.topology);

  Padded<PJRT_TopologyDescription_GetDeviceDescriptions_Args> listing;
  listing.topology = args.topology;
  api.check(api->PJRT_TopologyDescription_GetDeviceDescriptions(&listing));
  std::set<std::pair<int64_t, int64_t>> places;
  for (auto* description : std::span(listing.descriptions, listing.num_descriptions))
    places.insert(place_of(api, description));
  for (const auto& place : places) device_ids_.push_back(place.second);
  if (std::ssize(places) != type.devices || places.rbegin()->first + 1 != type.hosts) {
    fail("libtpu gives {} {} devices on {} hosts, where {} on {} were expected", type.name, places.size(),
         places.rbegin()->first + 1, type.devices, type.hosts);
  }
  target_ = strf("cost {} {} {}", api.identity(), type.name,
                 environment("LIBTPU_INIT_ARGS").value_or("") + environment("XLA_FLAGS").value_or(""));
}

ProgramCost TpuCompiler::compile(const Module& module) const {
  const std::string options =
      compile_options(Platform::kTpu, {device_ids_.begin(), device_ids_.begin() + module.devices});
  const std::string key = Sha256().field(target_).field(options).field(module.digest).hex();
  const CompileCache cache;
  if (const auto entry = cache.find(key)) {
    const std::vector<std::string> sizes = split(*entry, ' ');
    return {{std::stoll(sizes.at(0)), std::stoll(sizes.at(1)), std::stoll(sizes.at(2)), std::stoll(sizes.at(3))},
            std::stoll(sizes.at(4))};
  }

  const double start = monotonic_seconds();
  const Pjrt& api = Pjrt::load(Platform::kTpu);
  const auto program = mlir_program(module.text);
  Padded<PJRT_Compile_Args> args;
  args.topology = topology_.get();
  args.program = &program;
  args.compile_options = options.data();
  args.compile_options_size = options.size();
  api.check(api->PJRT_Compile(&args));
  const auto executable = api.own(args.executable);
  const MemoryNeed need = api.memory_need(executable.get());
  const int64_t cycles = estimated_cycles(api, executable.get());
  log_debug("compiled {} for the TPU in {:.1f} s: {} cycles", module.name, monotonic_seconds() - start, cycles);
  cache.store(key, join_numbers({need.arguments, need.results, need.temporaries, need.code, cycles}, " "));
  return {need, cycles};
}

}  // namespace ablate
