#include "ablate/study/plan/plan_target.h"

#include <algorithm>

namespace ablate {
namespace {

auto compile_with(OfflineCompiler offline) {
  return [compiler = std::move(offline)](const Computation& program) {
    return compiler.compile(to_stablehlo(program), program.deterministic);
  };
}

PlanTarget tpu_target(const Study& study, const TpuType& tpu, const PlanOptions& options) {
  const int64_t on_each =
      std::min(tpu.devices / tpu.hosts, options.backend.devices > 0 ? options.backend.devices : tpu.devices);
  PlanTarget target = {
      {Platform::kTpu, spans_hosts(study) ? on_each * tpu.hosts : on_each},
      strf("{}: {} on {}", tpu.name, count_of(on_each * tpu.hosts, "device"), count_of(tpu.hosts, "host")),
      tpu.device_memory};
  target.hosts = tpu.hosts;
  target.devices = on_each * tpu.hosts;
  if (options.compile) target.compile = compile_with(tpu_compiler(tpu));
  return target;
}

// Whether cuDNN's attention works can be tried only on a card, so it is taken to.
PlanTarget gpu_target(const GpuType& gpu, const PlanOptions& options) {
  const int64_t devices = std::max<int64_t>(1, options.backend.devices);
  PlanTarget target = {{Platform::kGpu, devices}, strf("{} x {}", devices, gpu.product), gpu.usable_memory()};
  if (options.compile) target.compile = compile_with(gpu_compiler(gpu, devices));
  return target;
}

}  // namespace

PlanTarget target_of(const Study& study, const PlanOptions& options) {
  if (options.tpu) return tpu_target(study, *options.tpu, options);
  if (options.gpu) return gpu_target(*options.gpu, options);
  if (!options.compile)
    return {{options.backend.platform, std::max<int64_t>(1, options.backend.devices)},
            platform_name(options.backend.platform)};
  const auto backend = std::make_shared<Backend>(options.backend);
  PlanTarget target = {
      machine_of(*backend), backend->device_kind(), backend->memory_limit(),
      [backend](const Computation& program) { return ProgramCost{backend->compile(program).memory_need()}; }};
  target.asked_devices = options.backend.devices;
  if (target.is_cpu()) {
    target.memory_limit = cpu_memory(study);
  } else {
    target.name = strf("{} x {}", target.devices, target.name);
  }
  return target;
}

}  // namespace ablate
