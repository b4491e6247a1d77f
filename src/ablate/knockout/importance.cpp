#include "ablate/knockout/importance.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "ablate/graph/functions.h"
#include "ablate/graph/gradient.h"
#include "ablate/knockout/activation_cache.h"

namespace ablate {
namespace {

std::string gate_name(int64_t stage, SiteKind kind) { return strf("{}/{}", name_for("gate", kind), stage); }

// Each example has gates of its own, so one backward pass gives every example's gradient, as [examples, units].
Computation gate_gradients(const LoadedModel& loaded, const BatchShape& shape, const std::set<std::string>& wanted,
                           const std::string& metric) {
  const Architecture& model = loaded.model;
  std::vector<std::string> names;
  Tensors gates;
  const Tensor segment_ids = input("slots", DType::kI32, {shape.tokens()});
  HookedModel gated(model, shape, loaded.forward_options(), [&](const SiteValue& site) {
    if (!wanted.contains(gate_name(site.stage, site.kind))) return site.value;
    names.push_back(gate_name(site.stage, site.kind));
    gates.push_back(input(names.back(), DType::kF32, {shape.examples, unit_count(model, site.stage, site.kind)}));
    // The gradient of a product has a fixed order on every device, which that of `take` has not.
    const Tensor members = equal(unsqueeze(site.at_rows(segment_ids), 1), iota(DType::kI32, {1, shape.examples}, 1));
    return convert(to_f32(site.value) * (1 + site.spread(matmul(convert(members, DType::kF32), gates.back()))),
                   site.value.dtype());
  });
  Tensor state;
  for (int64_t stage = 0; stage < stage_count(model); ++stage) state = gated.run(stage, state);
  const Tensors slopes =
      gradients(total_measure(metric, gated.transformer(), gated.transformer().read_out(state)), gates);
  Computation computation{"importance"};
  for (size_t i = 0; i < gates.size(); ++i) computation.output(names[i], slopes[i]);
  return computation;
}

void normalize_in_layers(const std::vector<Site>& sites, std::vector<Importance>& found) {
  std::map<std::pair<int64_t, SiteKind>, std::pair<double, int64_t>> groups;  // the sum of squares, and the count
  for (size_t i = 0; i < sites.size(); ++i) {
    auto& [squares, count] = groups[{sites[i].layer, sites[i].kind}];
    squares += std::pow(found[i].size.delta.value_or(NAN), 2);
    ++count;
  }
  const bool several = std::ranges::any_of(groups, [](const auto& group) { return group.second.second > 1; });
  for (size_t i = 0; i < sites.size(); ++i) {
    const double squares = groups[{sites[i].layer, sites[i].kind}].first;
    found[i].normalized = found[i].size.delta.value_or(NAN) / (several && squares > 0 ? std::sqrt(squares) : 1);
  }
}

}  // namespace

std::vector<Importance> importance(const LoadedModel& loaded, const PatchingData& patching,
                                   const std::vector<Site>& sites, const std::string& metric, double alpha) {
  const Architecture& model = loaded.model;
  // The backward pass keeps every layer's values.
  const BatchPlan plan =
      loaded.plan_answers(patching.split, std::max<int64_t>(1, loaded.token_budget_for_answers(patching.split) / 2));
  std::set<std::string> wanted;
  for (const Site& site : sites) wanted.insert(gate_name(stage_of(model, site), site.kind));
  const Program program = loaded.compile(gate_gradients(loaded, plan.shape, wanted, metric));

  std::vector<PairedMoments> moments(sites.size());
  const auto collect = [&](const HostBatch& batch, const HostArrays& slopes) {
    std::map<int64_t, double> items;
    for (const HostBatch::Item& item : batch.items) items[item.example] += 1;
    for (size_t i = 0; i < sites.size(); ++i) {
      const HostArray& all = slopes.at(gate_name(stage_of(model, sites[i]), sites[i].kind));
      const auto [begin, end] = units_of(model, sites[i]);
      for (size_t slot = 0; slot < batch.packing.places.size(); ++slot) {
        const auto units = all.values<float>().subspan(slot * all.shape()[1] + begin, end - begin);
        const double count = items[batch.packing.places[slot].example];
        if (count > 0) moments[i].add(std::abs(std::accumulate(units.begin(), units.end(), 0.0)) / count);
      }
    }
  };
  for_each_batch(loaded, plan, "importance", [&](int64_t device, const Packing& packing) {
    HostBatch batch = batch_of(model, plan.shape, patching, packing);
    batch.arrays["slots"] = batch.arrays.at("batch/segment_ids");
    for (const Port& port : program.inputs()) {
      if (wanted.contains(port.name)) batch.arrays[port.name] = HostArray(port.dtype, port.shape);
    }
    const Arrays inputs = loaded.upload(device, batch.arrays);
    const HostArrays slopes = download(program.run(loaded.mesh(device), {&inputs, &loaded.weights(device)}));
    return [&collect, batch, slopes] { collect(batch, slopes); };
  });

  std::vector<Importance> found;
  found.reserve(sites.size());
  for (const PairedMoments& site : moments) found.push_back({site.test(alpha)});
  normalize_in_layers(sites, found);
  return found;
}

}  // namespace ablate
