#include "ablate/study/plan/profile.h"

#include <algorithm>
#include <deque>

#include "ablate/base/log.h"
#include "ablate/report/format.h"
#include "ablate/runtime/gauges.h"
#include "ablate/runtime/memory/gpu_memory.h"
#include "ablate/runtime/plugin_trace.h"
#include "ablate/study/design/parts.h"
#include "ablate/study/plan/placement.h"
#include "ablate/study/plan/run_memory.h"
#include "ablate/tracking/timeline.h"
#include "ablate/train/step_parts.h"
#include "ablate/train/train_state.h"

namespace ablate {
namespace {

const Variant& find_variant(const Study& study, const std::string& name) {
  const auto found = std::ranges::find(study.variants, name, &Variant::name);
  if (found != study.variants.end()) return *found;
  std::vector<std::string> names;
  names.reserve(study.variants.size());
  for (const Variant& variant : study.variants) names.push_back(variant.name);
  reject("--variant: the study has no variant '{}'; {}", name, suggest(name, names));
}

std::shared_ptr<const TrainStep> train_step_on(Backend& backend, const Study& study, const Variant& variant) {
  const Placement placement = place_with_attention(study, variant, machine_of(backend));
  refuse_obvious_misfit(variant, placement, backend.memory_limit().value_or(cpu_memory(study) / placement.devices));
  return train_step_of(variant, placement);
}

class StepProfiler {
 public:
  StepProfiler(const Study& study, const Variant& variant, const ProfileOptions& options)
      : study_(study),
        backend_(options.backend),
        train_step_(train_step_on(backend_, study, variant)),
        mesh_(train_step_->placement.devices > 1 ? backend_.all_devices() : backend_.device(0)),
        seed_(study.file.seeds.front()),
        profile_{variant.name, strf("{} x {}", mesh_.size(), backend_.device_kind()), options.steps,
                 train_step_->schedule.steps, train_step_->schedule.evaluations()} {}

  Profile run() {
    prepare_inputs();
    std::optional<std::string> trace = time_steps();
    time_parts();
    const double peak = study_.file.track.peak_tflops * 1e12;
    profile_.peak_flops = peak > 0 ? peak : peak_flops(backend_);
    if (profile_.peak_flops) *profile_.peak_flops *= static_cast<double>(mesh_.size());

    const auto store = open_store(study_.out);
    const std::string folder = "profile/" + folder_name(profile_.variant);
    write_trace(*store, folder, trace ? *trace : timeline_.trace());
    profile_.traces_ops = trace.has_value();
    profile_.trace_folder = store->describe(folder);
    return profile_;
  }

 private:
  double timed(const std::string& name, const std::function<void()>& work) {
    const double begin = monotonic_seconds();
    work();
    const double end = monotonic_seconds();
    timeline_.add(name, begin, end);
    return end - begin;
  }

  double per_step(double total) const { return total / static_cast<double>(profile_.steps); }

  // The learning rate is 0, which costs the same and cannot diverge.
  void prepare_inputs() {
    DataLoader loader(*train_step_, seed_);
    std::map<Bucket, int64_t> uses;
    for (int64_t step = 0; step < profile_.steps; ++step) {
      profile_.input_seconds += per_step(timed("input", [&] {
        inputs_.emplace_back(*train_step_, mesh_, loader.batches(step % train_step_->schedule.steps), 0, step);
      }));
      for (const auto& [bucket, batch] : inputs_.back().passes) ++uses[bucket];
    }
    const Bucket usual = std::ranges::max_element(uses, {}, [](const auto& entry) { return entry.second; })->first;
    profile_.rows = usual.rows;
    profile_.row_length = usual.row_length;
    for (const StepInputs& step : inputs_) {
      for (const auto& [bucket, batch] : step.passes) {
        if (bucket == usual) usual_batch_ = batch;
      }
    }
  }

  // Waits for every program, so that no compile runs beside what is timed.
  void compile(TrainingPrograms& programs) {
    std::vector<Bucket> buckets = DataLoader(*train_step_, seed_).upcoming_buckets();
    for (const StepInputs& step : inputs_) {
      for (const auto& [bucket, batch] : step.passes) buckets.push_back(bucket);
    }
    int64_t most = programs.evaluate.memory_need().total();
    for (const Bucket& bucket : buckets) most = std::max(most, programs.gradients(bucket).memory_need().total());
    profile_.memory_bytes = std::max(most + train_step_->optimizer_bytes(), programs.update.memory_need().total());
  }

  // As a run takes them: the host is some steps ahead of an accelerator.
  void take_steps(TrainState& state, size_t count) const {
    std::deque<Array> in_flight;
    for (const StepInputs& step : std::span(inputs_).first(std::min(count, inputs_.size()))) {
      in_flight.push_back(state.step(step).gradient_norms);
      for (; in_flight.size() > steps_in_flight(backend_.platform()); in_flight.pop_front()) in_flight.front().wait();
    }
    for (const Array& norm : in_flight) norm.wait();
  }

  // Gives the plugin's trace, if it makes one.
  std::optional<std::string> time_steps() {
    constexpr size_t kUntimedSteps = 3;
    log_info("compiling {} for {}", profile_.variant, profile_.device);
    std::optional<TrainingPrograms> programs;
    profile_.compile_seconds = timed("compile", [&] { compile(programs.emplace(backend_, train_step_, seed_)); });
    TrainState state(*programs, mesh_, {}, seed_);
    take_steps(state, kUntimedSteps);

    log_info("timing {} steps", profile_.steps);
    for (const StepInputs& step : inputs_) {
      TrainState::Outcome outcome;
      profile_.gradient_seconds += per_step(timed("gradients", [&] { state.find_gradients(step).wait(); }));
      profile_.update_seconds +=
          per_step(timed("update", [&] { (outcome = state.update(step)).gradient_norms.wait(); }));
      profile_.examples += per_step(outcome.work.examples);
      profile_.tokens += per_step(outcome.work.tokens);
      profile_.flops += per_step(outcome.work.flops);
    }
    profile_.step_seconds = per_step(timed("whole steps", [&] { take_steps(state, inputs_.size()); }));
    profile_.validation_seconds = timed("validation", [&] { state.predict(TrainStep::kValidation); });

    // Tracing slows the steps, so these are others.
    try {
      const auto trace = PluginTrace::start(backend_.platform());
      if (!trace) return std::nullopt;
      take_steps(state, kUntimedSteps);
      return trace->finish();
    } catch (const Error& error) {
      log_warning("the trace will have no ops: {}", error.what());
      return std::nullopt;
    }
  }

  void time_parts() {
    std::vector<Program> programs;
    for (const StepPart& part : parts_of_step(*train_step_, {profile_.rows, profile_.row_length})) {
      profile_.parts.push_back(
          {part.name, part.parameters, part.program.flops(), part.state_bytes, part.activation_bytes});
      if (mesh_.size() == 1) programs.push_back(backend_.compile(part.program));
    }
    if (programs.empty()) return;
    log_info("timing {} parts", programs.size());
    for (const Program& program : programs) program.memory_need();
    for (size_t i = 0; i < programs.size(); ++i)
      profile_.parts[i].seconds = time_alone(profile_.parts[i].name, programs[i]);
  }

  // On a real batch, since attention's work depends on its examples; the rest are zeros, which are valid whatever they
  // mean.
  double time_alone(const std::string& name, const Program& program) {
    constexpr int kRepeats = 5;
    Arrays zeros;
    for (const Port& port : program.inputs()) zeros[port.name] = Array(mesh_, HostArray(port.dtype, port.shape));
    const auto run = [&](int times) {
      Arrays results;
      for (int i = 0; i < times; ++i) results = program.run(mesh_, {&usual_batch_, &zeros});
      for (const auto& [key, result] : results) result.wait();
    };
    run(1);
    // An accelerator hides the cost of a launch only behind the one before.
    const int queued = 1 + static_cast<int>(steps_in_flight(backend_.platform()));
    double total = 0;
    for (int i = 0; i < kRepeats; ++i) total += timed(name, [&] { run(queued); });
    return total / (kRepeats * queued);
  }

  const Study& study_;
  Backend backend_;
  std::shared_ptr<const TrainStep> train_step_;
  Mesh mesh_;
  int64_t seed_;
  Arrays usual_batch_;
  Profile profile_;
  std::vector<StepInputs> inputs_;
  Timeline timeline_;
};

}  // namespace

Profile profile_study(const Study& whole, const ProfileOptions& options) {
  if (whole.runs_command())
    reject("`ablate profile` times ablate's own models; in a script of yours, use ablate.Profiler");
  const Study& study = find_setting(whole, options.setting, "--setting");
  if (whole.has_settings() && options.setting.empty())
    log_info("this is the setting {}; --setting chooses another", printable(study.file.setting));
  constexpr int64_t kMostSteps = 1000;
  if (options.steps < 1 || options.steps > kMostSteps) reject("--steps must be from 1 to {}", kMostSteps);
  const Variant& variant = find_variant(study, options.variant);
  if (!study.trains) reject("{}: this study trains nothing, so it has no step; add `train:`", study.file.path.string());
  try {
    preallocate_gpu_memory();
    return StepProfiler(study, variant, options).run();
  } catch (const OutOfMemory& error) {
    fail("{} does not fit in the device's memory; {} ({})", variant.name, kMemoryAdvice, error.what());
  }
}

}  // namespace ablate
