#include "ablate/study/plan.h"

#include <algorithm>
#include <set>

#include "ablate/base/log.h"
#include "ablate/base/parallel.h"
#include "ablate/runtime/host_memory.h"
#include "ablate/study/outline.h"
#include "ablate/study/placement.h"
#include "ablate/study/run_folder.h"
#include "ablate/study/tuning.h"

namespace ablate {
namespace {

// The compiler that a plan asks.
struct Target {
  Machine machine;
  std::string description;
  std::optional<int64_t> memory_limit;
  std::function<ProgramCost(const Computation&)> compile;  // empty when nothing is to be compiled
  int64_t devices = machine.devices;                       // with those of hosts that act alone
};

Target target_of(const Study& study, const PlanOptions& options) {
  if (const auto& tpu = options.tpu) {
    const int64_t on_each =
        std::min(tpu->devices / tpu->hosts, options.backend.devices > 0 ? options.backend.devices : tpu->devices);
    Target target = {
        {Platform::kTpu, spans_hosts(study) ? on_each * tpu->hosts : on_each},
        strf("{}: {} on {}", tpu->name, count_of(on_each * tpu->hosts, "device"), count_of(tpu->hosts, "host")),
        tpu->device_memory};
    target.devices = on_each * tpu->hosts;
    if (options.compile)
      target.compile = [compiler = TpuCompiler(*tpu)](const Computation& program) {
        return compiler.compile(to_stablehlo(program));
      };
    return target;
  }
  if (!options.compile)
    return {{options.backend.platform, std::max<int64_t>(1, options.backend.devices)},
            platform_name(options.backend.platform)};
  const auto backend = std::make_shared<Backend>(options.backend);
  const bool shares_host = backend->platform() == Platform::kCpu;
  return {{backend->platform(), backend->device_count()},
          strf("{} x {}", backend->device_count(), backend->device_kind()),
          shares_host ? host_memory_bytes() / backend->device_count() : backend->memory_limit(),
          [backend](const Computation& program) { return ProgramCost{backend->compile(program).memory_need()}; }};
}

void count_runs(VariantPlan& plan, const Study& study, const Variant& variant, const Store& store) {
  const auto count = [&](const std::string& folder, const std::string& hash) {
    ++plan.runs;
    plan.runs_left += read_run(store, folder, hash).is_done() ? 0 : 1;
  };
  for (const double lr : study.file.tune.lr) {
    for (int64_t seed = kFirstTuningSeed; seed < kFirstTuningSeed + study.file.tune.seeds; ++seed) {
      count(tuning_folder(variant.name, lr, seed), variant.run_hash(seed, lr));
    }
  }
  const auto lr = choose_rate(study, variant, store).lr;
  for (const int64_t seed : study.file.seeds)
    count(run_folder(variant.name, seed), lr ? variant.run_hash(seed, *lr) : "");
  // The backward pass is about twice the forward one.
  plan.training_flops = 3 * plan.flops * static_cast<double>(plan.runs_left * plan.steps) *
                        static_cast<double>(variant.config.train.batch_size);
}

void estimate_disk(VariantPlan& plan, const Study& study, const Variant& variant) {
  const TrainConfig& config = variant.config.train;
  const int64_t examples = (study.has_test() ? variant.data->test : variant.data->validation).size();
  const int64_t logs = examples * (24 + (labels_tokens(variant.config.task) ? 0 : 12 * variant.model.outputs())) +
                       60 * std::min<int64_t>(plan.steps, 2000);
  int64_t model = 4 * plan.parameters;
  for (const auto& [name, bytes] : variant.data->tokenizer->files()) model += std::ssize(bytes);
  // A checkpoint has the trained weights and their slots, and holds on to the best weights of its time.
  const int64_t checkpoint = 4 * plan.trainable * (2 + std::ssize(optimizer_slots(config.optimizer)));
  plan.disk = plan.runs * (logs + config.checkpoint.keep * checkpoint) +
              (study.trains ? std::ssize(study.file.seeds) * model : 0);
  plan.working_disk = (config.checkpoint.keep == 0 ? 2 : 1) * checkpoint;
}

struct Compile {
  VariantPlan* plan;
  std::function<Computation()> program;
  int64_t also_held;  // bytes that stay on the device without being the program's arguments
  double runs_a_step = 0;
};

void list_compiles(std::vector<Compile>& compiles, VariantPlan& plan, const std::shared_ptr<const Recipe>& recipe) {
  compiles.push_back({&plan, [recipe] { return recipe->evaluation_program(); },
                      recipe->schedule.steps > 0 ? recipe->optimizer_bytes() : 0});
  if (recipe->schedule.steps == 0) return;
  compiles.push_back({&plan, [recipe] { return recipe->update_program(); },
                      4 * (plan.parameters - plan.trainable) / recipe->weight_shards(), 1});
  const auto passes = static_cast<double>(divide_up(recipe->config.batch_size, recipe->pass_size));
  for (const Bucket& bucket : recipe->buckets.usual()) {
    compiles.push_back({&plan, [recipe, bucket] { return recipe->gradient_program(bucket); }, recipe->optimizer_bytes(),
                        passes * recipe->buckets.share_of(bucket)});
  }
}

void compile_all(const std::vector<Compile>& compiles, const Target& target) {
  ProgressBar bar("compiling", static_cast<double>(compiles.size()));
  std::mutex mutex;
  double done = 0;
  parallel_for(
      std::ssize(compiles),
      [&](int64_t i) {
        VariantPlan& plan = *compiles[i].plan;
        ProgramCost cost;
        std::string problem;
        try {
          cost = target.compile(compiles[i].program());
        } catch (const OutOfMemory& error) {
          problem = error.what();
        }
        const std::scoped_lock lock(mutex);
        ++plan.programs;
        plan.memory = std::max(plan.memory.value_or(0), cost.memory.total() + compiles[i].also_held);
        plan.step_cycles += compiles[i].runs_a_step * static_cast<double>(cost.cycles);
        if (!problem.empty()) plan.memory_problem = problem;
        bar.update(++done);
      },
      std::min(core_count(), 8));
  for (const Compile& compile : compiles) {
    VariantPlan& plan = *compile.plan;
    // When the compiler refuses a program, the others' count would mislead.
    if (plan.memory_problem.empty()) continue;
    plan.memory.reset();
    plan.step_cycles = 0;
  }
}

Plan plan_for(const Study& study, const Target& target) {
  const auto store = open_store(study.out);
  const StudyOutcome outline = outline_of(study, *store).outline;
  Plan plan{study.file.name, target.description, target.memory_limit, std::vector<VariantPlan>(study.variants.size()),
            outline.warnings};
  plan.devices = target.devices;
  std::vector<Compile> compiles;
  std::set<const Study*> stages;
  for (size_t i = 0; i < study.variants.size(); ++i) {
    const Variant& variant = study.variants[i];
    const VariantOutcome& row = outline.variants[i];
    VariantPlan& own = plan.variants[i] = {row.name,
                                           row.same_as,
                                           row.parameters,
                                           row.trainable,
                                           row.parameter_gap,
                                           row.flops,
                                           *row.runs.front().total_steps};
    if (variant.same_as) continue;
    if (variant.stage && stages.insert(variant.stage.get()).second)
      plan.earlier_stages.push_back(plan_for(*variant.stage, target));
    if (variant.source) {
      own.transfer = plan_transfer(variant.model, variant.starting_tensors(*variant.source));
      own.transfer->dropped.clear();
      for (const auto& [name, tensor] : variant.source->tensors) {
        if (!std::ranges::binary_search(own.transfer->loaded, name)) own.transfer->dropped.push_back(name);
      }
    }
    count_runs(own, study, variant, *store);
    estimate_disk(own, study, variant);
    const Placement placement = place(study, variant, target.machine);
    own.devices = placement.devices;
    if (target.compile) list_compiles(compiles, own, recipe_of(variant, placement));
  }
  plan.knockouts = plan_knockouts(study, *store);
  compile_all(compiles, target);
  for (VariantPlan& variant : plan.variants) {
    if (target.memory_limit && variant.memory > target.memory_limit)
      variant.memory_problem = strf("it needs {}", human_bytes(static_cast<double>(*variant.memory)));
  }
  return plan;
}

}  // namespace

bool Plan::fits() const {
  return std::ranges::all_of(variants, [](const VariantPlan& variant) { return variant.memory_problem.empty(); }) &&
         std::ranges::all_of(earlier_stages, &Plan::fits);
}

Plan plan_study(const Study& study, const PlanOptions& options) { return plan_for(study, target_of(study, options)); }

}  // namespace ablate
