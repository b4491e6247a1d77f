#include "ablate/runtime/program.h"

#include <atomic>
#include <utility>

#include "ablate/base/log.h"
#include "ablate/runtime/pjrt.h"

namespace ablate {
namespace {

thread_local double seconds_waited = 0;

}  // namespace

double seconds_waited_for_programs() { return seconds_waited; }

void Executable::prepare() {
  const std::scoped_lock lock(mutex_);
  if (!make_) return;
  try {
    handle_ = std::exchange(make_, nullptr)();
  } catch (...) {
    failure_ = std::current_exception();
  }
}

PJRT_LoadedExecutable* Executable::get() {
  const double start = monotonic_seconds();
  prepare();
  seconds_waited += monotonic_seconds() - start;
  if (failure_) std::rethrow_exception(failure_);
  return handle_.get();
}

Program::Program(const Pjrt& api, Module module, std::shared_ptr<Executable> executable, bool synchronous)
    : api_(&api),
      module_(std::make_shared<Module>(std::move(module))),
      executable_(std::move(executable)),
      synchronous_(synchronous) {}

const Array& Program::find_input(const Port& port, std::initializer_list<const Arrays*> sources) const {
  for (const Arrays* source : sources) {
    const auto found = source->find(port.name);
    if (found == source->end()) continue;
    const Array& array = found->second;
    if (array.dtype() != port.dtype || array.shape() != port.shape || array.split_axis() != port.split_axis) {
      fail("{}: input '{}' must be {}{} split on {}, not {}{} split on {}", module_->name, port.name,
           dtype_name(port.dtype), shape_text(port.shape), port.split_axis, dtype_name(array.dtype()),
           shape_text(array.shape()), array.split_axis());
    }
    return array;
  }
  fail("{}: input '{}' is missing", module_->name, port.name);
}

Arrays Program::run(const Mesh& mesh, std::initializer_list<const Arrays*> sources) const {
  if (mesh.size() != module_->devices)
    fail("{}: compiled for {} devices, not {}", module_->name, module_->devices, mesh.size());
  const size_t devices = mesh.local.size();
  std::vector<std::vector<PJRT_Buffer*>> inputs(devices);
  for (const Port& port : module_->inputs) {
    const Array& array = find_input(port, sources);
    for (size_t device = 0; device < devices; ++device) inputs[device].push_back(array.shard(device));
  }
  std::vector<std::vector<PJRT_Buffer*>> outputs(devices, std::vector<PJRT_Buffer*>(module_->outputs.size()));
  std::vector<PJRT_Buffer* const*> input_lists;
  std::vector<PJRT_Buffer**> output_lists;
  for (size_t device = 0; device < devices; ++device) {
    input_lists.push_back(inputs[device].data());
    output_lists.push_back(outputs[device].data());
  }

  // Hosts that run the same programs in the same order agree on this count, and a TPU checks that they do.
  static std::atomic<int> launches = 0;
  Padded<PJRT_ExecuteOptions> options;
  if (mesh.size() > 1) options.launch_id = ++launches;
  Padded<PJRT_LoadedExecutable_Execute_Args> args;
  args.executable = executable_->get();
  args.options = &options;
  args.argument_lists = input_lists.data();
  args.num_devices = devices;
  args.num_args = module_->inputs.size();
  args.output_lists = output_lists.data();
  if (mesh.size() == 1) args.execute_device = mesh.local.front();
  api_->check((*api_)->PJRT_LoadedExecutable_Execute(&args));

  Arrays results;
  for (size_t i = 0; i < module_->outputs.size(); ++i) {
    std::vector<std::shared_ptr<PJRT_Buffer>> shards;
    shards.reserve(devices);
    for (const auto& list : outputs) shards.push_back(api_->own(list[i]));
    results[module_->outputs[i].name] = Array(mesh, module_->outputs[i], std::move(shards));
  }
  if (synchronous_ && !results.empty()) results.begin()->second.wait();
  return results;
}

MemoryNeed Program::memory_need() const { return api_->memory_need(api_->unloaded(executable_->get()).get()); }

}  // namespace ablate
