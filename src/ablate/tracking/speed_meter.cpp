#include "ablate/tracking/speed_meter.h"

#include <utility>

#include "ablate/base/log.h"
#include "ablate/runtime/gauges.h"

namespace ablate {
namespace {

// A clock that stands still while this thread waits for the compiler.
double working_seconds() { return monotonic_seconds() - seconds_waited_for_programs(); }

}  // namespace

const std::vector<std::string>& SpeedMeter::tags() {
  static const std::vector<std::string> tags = {
      "speed/examples_per_second", "speed/tokens_per_second",    "speed/flops_per_second",
      "speed/share_of_peak",       "memory/device_memory_bytes", "memory/host_memory_bytes",
      "time/compile_seconds",      "time/input_wait_seconds",    "time/tracking_seconds"};
  return tags;
}

SpeedMeter::SpeedMeter(Mesh mesh, double peak_flops)
    : mesh_(std::move(mesh)), peak_flops_(peak_flops), earlier_compile_seconds_(seconds_waited_for_programs()) {
  resume();
}

void SpeedMeter::resume() { mark_ = working_seconds(); }

void SpeedMeter::count(const StepWork& work) {
  const double now = working_seconds();
  const double seconds = now - std::exchange(mark_, now);
  recent_seconds_ += seconds;
  training_seconds_ += seconds;
  recent_ = {recent_.examples + work.examples, recent_.tokens + work.tokens, recent_.flops + work.flops};
}

Scalars SpeedMeter::read() {
  const double seconds = std::exchange(recent_seconds_, 0);
  const StepWork work = std::exchange(recent_, {});
  const std::vector<std::optional<double>> values = {
      work.examples / seconds,
      work.tokens / seconds,
      work.flops / seconds,
      peak_flops_ > 0 ? std::optional(work.flops / seconds / peak_flops_) : std::nullopt,
      peak_device_memory(mesh_),
      static_cast<double>(resident_memory()),
      seconds_waited_for_programs() - earlier_compile_seconds_,
      input_wait_seconds,
      tracking_seconds};
  Scalars scalars;
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i]) scalars.emplace_back(tags().at(i), *values[i]);
  }
  return scalars;
}

}  // namespace ablate
