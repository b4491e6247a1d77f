#include "ablate/runtime/compile/offline_compiler.h"

#include <set>
#include <span>

#include "ablate/base/hash.h"
#include "ablate/base/log.h"
#include "ablate/runtime/client.h"
#include "ablate/runtime/compile/compile_cache.h"
#include "ablate/runtime/compile/compile_options.h"

namespace ablate {
namespace {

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

OfflineCompiler::OfflineCompiler(Platform platform, std::shared_ptr<PJRT_TopologyDescription> topology,
                                 const std::string& description)
    : platform_(platform), topology_(std::move(topology)) {
  const Pjrt& api = Pjrt::load(platform);
  Padded<PJRT_TopologyDescription_GetDeviceDescriptions_Args> listing;
  listing.topology = topology_.get();
  api.check(api->PJRT_TopologyDescription_GetDeviceDescriptions(&listing));
  std::set<std::pair<int64_t, int64_t>> places;
  for (auto* device : std::span(listing.descriptions, listing.num_descriptions)) places.insert(place_of(api, device));
  for (const auto& [host, id] : places) {
    device_ids_.push_back(id);
    hosts_ = host + 1;
  }
  surroundings_ = strf("cost {} {} {}", api.identity(), description,
                       environment("LIBTPU_INIT_ARGS").value_or("") + environment("XLA_FLAGS").value_or(""));
}

ProgramCost OfflineCompiler::compile(const Module& module, bool deterministic) const {
  const std::string options =
      compile_options(platform_, {device_ids_.begin(), device_ids_.begin() + module.devices}, deterministic);
  const std::string key = Sha256().field(surroundings_).field(options).field(module.digest).hex();
  dump_program(module.name, key, module.text);
  const CompileCache cache;
  if (const auto entry = cache.find(key)) {
    const std::vector<std::string> sizes = split(*entry, ' ');
    return {{std::stoll(sizes.at(0)), std::stoll(sizes.at(1)), std::stoll(sizes.at(2)), std::stoll(sizes.at(3))},
            std::stoll(sizes.at(4))};
  }

  const double start = monotonic_seconds();
  const Pjrt& api = Pjrt::load(platform_);
  const auto program = mlir_program(module.text);
  Padded<PJRT_Compile_Args> args;
  args.topology = topology_.get();
  args.program = &program;
  args.compile_options = options.data();
  args.compile_options_size = options.size();
  api.check(api->PJRT_Compile(&args));
  const auto executable = api.own(args.executable);
  const MemoryNeed need = api.memory_need(executable.get());
  const int64_t cycles = platform_ == Platform::kTpu ? estimated_cycles(api, executable.get()) : 0;
  log_debug("compiled {} for an absent {} in {:.1f} s", module.name, platform_name(platform_),
            monotonic_seconds() - start);
  cache.store(key, join_numbers({need.arguments, need.results, need.temporaries, need.code, cycles}, " "));
  return {need, cycles};
}

}  // namespace ablate
