#include "ablate/study/leaks/loss_coupling.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ablate/base/hash.h"
#include "ablate/base/random.h"
#include "ablate/graph/ops.h"
#include "ablate/study/leaks/remembered.h"
#include "ablate/tasks/own_loss.h"

namespace ablate {
namespace {

// Gives "losses": one for each row, or one in all.
Computation loss_on_rows(const TracedGraph& graph, const std::vector<TraceInput>& inputs, int64_t rows) {
  std::map<std::string, Tensor> given;
  for (const TraceInput& each : inputs) {
    Shape shape = each.shape;
    shape[0] = rows;
    given[each.name] = input(each.name, each.classes > 0 ? DType::kI32 : DType::kF32, shape);
  }
  const Tensor losses = traced_loss(graph, given);
  Computation computation{"loss_check"};
  computation.output("losses", mean(reshape(losses, {losses.rank() > 0 ? rows : 1, -1})));
  return computation;
}

// Every class has a row, as far as there are rows. Labels that are numbers are 0 or 1, which suits flags too.
HostArray made_up_rows(const TraceInput& input, int64_t rows) {
  Shape shape = input.shape;
  shape[0] = rows;
  const Random random = Random(0).at(input.name);
  if (input.classes > 0) {
    std::vector<int32_t> labels(rows);
    for (int64_t row = 0; row < rows; ++row) labels[row] = static_cast<int32_t>(row % input.classes);
    return HostArray::vector(labels);
  }
  std::vector<float> values(element_count(shape));
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = input.name == "labels" ? static_cast<float>(random.at(i).below(2)) : 2 * random.at(i).normal();
  return HostArray::of(values, shape);
}

// Compares a batch's loss with that of each row beside only its own copy.
std::string find_coupling(const TracedGraph& graph, const std::vector<TraceInput>& inputs, int64_t rows,
                          Backend& backend) {
  constexpr double kRounding = 1e-5;
  const Program on_all = backend.compile(loss_on_rows(graph, inputs, rows));
  const Program on_two = backend.compile(loss_on_rows(graph, inputs, 2));
  HostArrays values;
  for (const TraceInput& each : inputs) values[each.name] = made_up_rows(each, rows);
  const auto run = [&](const Program& program, const std::vector<int64_t>& chosen) {
    Arrays arrays;
    for (const auto& [name, value] : values) arrays[name] = Array(backend.device(0), value.select(0, chosen));
    return program.run(backend.device(0), {&arrays}).at("losses").to_host();
  };
  const HostArray together = run(on_all, axis_range(0, rows));
  std::vector<double> alone(rows);
  double size = 0;
  for (int64_t row = 0; row < rows; ++row) {
    alone[row] = run(on_two, {row, row}).values<float>()[0];
    if (std::isfinite(alone[row])) size += std::abs(alone[row]) / static_cast<double>(rows);
  }
  const auto agree = [&](double a, double b) {
    return std::abs(a - b) <= kRounding * std::max(size, std::abs(a)) || (!std::isfinite(a) && !std::isfinite(b));
  };
  if (together.size() > 1) return std::ranges::equal(together.values<float>(), alone, agree) ? "apart" : "coupled";
  const double total = std::reduce(alone.begin(), alone.end());
  if (agree(together.values<float>()[0], total / static_cast<double>(rows))) return "apart";
  return agree(together.values<float>()[0], total / 2) ? "sum" : "coupled";
}

}  // namespace

void check_rows_are_apart(const TracedGraph& graph, const std::vector<TraceInput>& inputs, const std::string& key,
                          const Location& where) {
  const int64_t rows = std::clamp<int64_t>(std::ranges::max(inputs, {}, &TraceInput::classes).classes, 16, 128);
  const std::string digest = sha256("loss " + to_stablehlo(loss_on_rows(graph, inputs, rows)).digest);
  const Finding check = [&](Backend& backend) { return find_coupling(graph, inputs, rows, backend); };
  const std::string found = remembered_findings("the check of " + graph.title(), {{digest, check}}).at(digest);
  if (found == "apart") return;
  if (found == "sum") {
    reject_at(where,
              "{}: {} ({}) is a sum over the rows, so it grows with the batch; return the mean, or a loss for each row",
              key, graph.title(), graph.where().str());
  }
  reject_at(
      where,
      "{}: in {} ({}), a row's loss depends on other rows, so accumulation and devices would change the experiment; "
      "return a loss for each row, from that row alone. With `weight` or `ignore_index`, pass reduction=\"none\"",
      key, graph.title(), graph.where().str());
}

}  // namespace ablate
