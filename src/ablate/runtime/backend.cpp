#include "ablate/runtime/backend.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <fstream>
#include <thread>
#include <utility>

#include "ablate/base/hash.h"
#include "ablate/base/log.h"
#include "ablate/base/parallel.h"
#include "ablate/kernels/lowering.h"
#include "ablate/runtime/client.h"
#include "ablate/runtime/compile/compile_cache.h"
#include "ablate/runtime/compile/compile_options.h"
#include "ablate/runtime/ffi.h"

namespace ablate {
namespace {

// The CUDA plugin's wheel allows many versions of NVIDIA's, and a program holds cuDNN's plans.
std::string nvidia_versions(const fs::path& plugin) {
  std::vector<std::string> versions;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(plugin.parent_path() / "../..", absent)) {
    if (const std::string name = entry.path().filename(); name.starts_with("nvidia_")) versions.push_back(name);
  }
  std::ranges::sort(versions);
  std::ifstream("/sys/module/nvidia/version") >> versions.emplace_back();
  return join(versions);
}

std::string machine_details(Platform platform, const Pjrt& api) {
  if (platform == Platform::kCpu) return strf("{} {}", core_count(), processor_features());
  return platform == Platform::kGpu ? nvidia_versions(api.library()) : "";
}

Module module_for(Platform platform, const Computation& computation) {
  return to_stablehlo(with_kernels(computation, Forms::tuned(platform == Platform::kCpu, computation.devices)));
}

}  // namespace

struct Backend::State {
  explicit State(const BackendOptions& options) : platform(options.platform), client(options) {
    if (platform == Platform::kCpu) register_kernels(client.api());
    surroundings =
        strf("{}\n{}\n{}\n{}\n{}", client.version, client.device_kind, machine_details(platform, client.api()),
             environment("XLA_FLAGS").value_or(""), environment("LIBTPU_INIT_ARGS").value_or(""));
    for (int i = 0; i < std::clamp(core_count() / 2, 1, 8); ++i) {
      compilers.emplace_back([this](const std::stop_token& stop) { compile_queued(stop); });
    }
  }

  void compile_queued(const std::stop_token& stop) {
    std::unique_lock lock(mutex);
    while (queued.wait(lock, stop, [&] { return !queue.empty(); }) && !stop.stop_requested()) {
      const auto next = queue.front().lock();
      queue.pop_front();
      lock.unlock();
      if (next) next->prepare();
      lock.lock();
    }
  }

  std::string key_of(const Module& module, const std::string& options) const {
    return Sha256().field(surroundings).field(options).field(module.digest).hex();
  }

  Executable::Handle load(const std::string& bytes) const {
    const Pjrt& api = client.api();
    Padded<PJRT_Executable_DeserializeAndLoad_Args> args;
    args.client = client.mesh.client;
    args.serialized_executable = bytes.data();
    args.serialized_executable_size = bytes.size();
    const std::string error = api.consume(api->PJRT_Executable_DeserializeAndLoad(&args));
    if (error.empty()) return api.own(args.loaded_executable);
    log_debug("a cached program did not load: {}", error);
    return nullptr;
  }

  void save(const std::string& key, const Executable::Handle& executable) const {
    const Pjrt& api = client.api();
    const auto unloaded = api.unloaded(executable.get());
    Padded<PJRT_Executable_Serialize_Args> args;
    args.executable = unloaded.get();
    if (const std::string error = api.consume(api->PJRT_Executable_Serialize(&args)); !error.empty()) {
      log_debug("a program cannot be cached: {}", error);
      return;
    }
    cache.store(key, {args.serialized_bytes, args.serialized_bytes_size});
    args.serialized_executable_deleter(args.serialized_executable);
  }

  Executable::Handle load_or_compile(const std::string& name, const std::string& key, const std::string& text,
                                     const std::string& options) const {
    const double start = monotonic_seconds();
    if (const auto bytes = cache.find(key)) {
      if (auto executable = load(*bytes)) {
        log_debug("loaded {} in {:.2f} s", name, monotonic_seconds() - start);
        return executable;
      }
    }
    const Pjrt& api = client.api();
    const auto program = mlir_program(text);
    Padded<PJRT_Client_Compile_Args> args;
    args.client = client.mesh.client;
    args.program = &program;
    args.compile_options = options.data();
    args.compile_options_size = options.size();
    api.check(api->PJRT_Client_Compile(&args));
    auto executable = api.own(args.executable);
    save(key, executable);
    log_debug("compiled {} in {:.2f} s", name, monotonic_seconds() - start);
    return executable;
  }

  Platform platform;
  Client client;
  CompileCache cache;
  std::string surroundings;  // all that the machine code depends on, besides the program and its options

  std::mutex mutex;
  std::condition_variable_any queued;
  // Weak, so that a study holds only the programs of the variants that it is working on.
  std::map<std::string, std::weak_ptr<Executable>> known;
  std::deque<std::weak_ptr<Executable>> queue;
  std::vector<std::jthread> compilers;
};

Backend::Backend(const BackendOptions& options) : state_(std::make_unique<State>(options)) {}

Backend::~Backend() = default;

Platform Backend::platform() const { return state_->platform; }
const std::string& Backend::device_kind() const { return state_->client.device_kind; }
const std::string& Backend::version() const { return state_->client.version; }
int64_t Backend::device_count() const { return std::ssize(state_->client.mesh.local); }
int64_t Backend::host() const { return state_->client.host; }
int64_t Backend::hosts() const { return state_->client.hosts; }
std::optional<int64_t> Backend::memory_limit() const { return state_->client.memory_limit(); }

Mesh Backend::device(int64_t index) const {
  const Mesh& all = state_->client.mesh;
  return {all.api, all.client, {all.ids.at(all.first_local + index)}, {all.local.at(index)}};
}

Mesh Backend::all_devices() const { return state_->client.mesh; }

std::string Backend::options_for(const Computation& computation) const {
  return compile_options(platform(), (computation.devices > 1 ? all_devices() : device(0)).ids,
                         computation.deterministic);
}

std::string Backend::key_of(const Computation& computation) const {
  return state_->key_of(module_for(platform(), computation), options_for(computation));
}

Program Backend::compile(const Computation& computation) {
  Module module = module_for(platform(), computation);
  std::string text = std::exchange(module.text, {});
  const std::string options = options_for(computation);
  const std::string key = state_->key_of(module, options);
  dump_program(module.name, key, text);

  const std::scoped_lock lock(state_->mutex);
  std::shared_ptr<Executable> executable = state_->known[key].lock();
  if (!executable) {
    executable = std::make_shared<Executable>([state = state_.get(), name = module.name, key, text = std::move(text),
                                               options] { return state->load_or_compile(name, key, text, options); });
    state_->known[key] = executable;
    state_->queue.push_back(executable);
    state_->queued.notify_one();
  }
  // The CPU plugin deadlocks when several programs with collectives are in flight.
  const bool synchronous = platform() == Platform::kCpu && module.devices > 1;
  return {state_->client.api(), std::move(module), executable, synchronous};
}

int64_t Backend::compilers() const { return std::ssize(state_->compilers); }

int64_t Backend::programs_requested() const {
  const std::scoped_lock lock(state_->mutex);
  return std::ssize(state_->known);
}

}  // namespace ablate
