// own_kinds STUDY FOLDER [KEY=VALUE]...
// Registers two mixers, an FFN, an optimizer, a schedule, a task and an analysis, which own_kinds.yaml uses.
#include <ablate/extend.h>
#include <ablate/study.h>

#include <algorithm>
#include <cmath>
#include <iostream>

using ablate::KeyValues;
using ablate::LayerScope;
using ablate::Tensor;

// Attention with a gate on its heads' outputs.
Tensor gated_attention(const LayerScope& at, const Tensor& x, const KeyValues& /*keys*/) {
  const Tensor mask = at.attention_mask();
  const int64_t inner = at.heads() * at.head_size();
  const auto heads = [&](const char* name) { return reshape(at.linear(name, x, inner), {x.dim(0), at.heads(), -1}); };
  const auto by_row = [&](const Tensor& y) {
    return transpose(reshape(y, {mask.dim(0), -1, at.heads(), at.head_size()}), {0, 2, 1, 3});
  };
  const Tensor scores =
      matmul(by_row(at.rotate(heads("query"))), by_row(at.rotate(heads("key"))), ablate::Transposed::kRight);
  const Tensor weights = masked_softmax(scores / std::sqrt(at.head_size()) + at.position_bias(), mask);
  const Tensor mixed = reshape(transpose(matmul(weights, by_row(heads("value"))), {0, 2, 1, 3}), {-1, inner});
  return at.linear("output", mixed * sigmoid(at.linear("gate", x, inner)), at.width());
}

// A running average, which starts again with each example.
Tensor running_average(const LayerScope& at, const Tensor& x, const KeyValues& keys) {
  const Tensor decay = select(unsqueeze(equal(at.positions(), 0), 1), zeros_like(x), keys.at("decay"));
  const auto step = [](const ablate::Tensors& carry, const ablate::Tensors& token) {
    const Tensor average = carry[0] * token[0] + token[1] * (1 - token[0]);
    return ablate::Scanned{{average}, {average}};
  };
  const Tensor start = ablate::constant(0, x.dtype(), {at.width()});
  return at.linear("output", ablate::scan({start}, {decay, x}, step).outputs[0], at.width());
}

// An FFN that pays for each neuron that fires.
Tensor sparse_ffn(const LayerScope& at, const Tensor& x, const KeyValues& keys) {
  const Tensor hidden = at.hook("hidden", relu(at.linear("up", x, at.ffn_width())));
  at.add_loss("activity", mean(hidden) * keys.at("penalty"));
  return at.linear("down", hidden, at.width());
}

// The sign of the gradient's running mean.
Tensor signum(ablate::WeightStep& step, const KeyValues& keys) {
  const Tensor average = step.state("average") * keys.at("beta") + step.grad() * (1 - keys.at("beta"));
  step.set_state("average", average);
  return step.with_weight_decay(average / (abs(average) + 1e-12));
}

// Halves the rate after each third of the run.
double halving(const ablate::ScheduleTime& time, const KeyValues& /*keys*/) {
  return std::pow(0.5, 3 * time.step / time.total_steps);
}

// Cross-entropy that counts less for the examples that the model already gets right.
Tensor focal_loss(const Tensor& logits, const Tensor& classes, const KeyValues& keys) {
  const Tensor losses = cross_entropy(logits, classes);
  return exp(log(1.000001 - exp(-losses)) * keys.at("gamma")) * losses;
}

// The mean lead of the right class over the best of the others.
double margin(const std::vector<double>& logits, const std::vector<double>& classes) {
  const size_t width = logits.size() / classes.size();
  double total = 0;
  for (size_t item = 0; item < classes.size(); ++item) {
    std::vector<double> own(&logits[item * width], &logits[item * width] + width);
    const double right = std::exchange(own[static_cast<size_t>(classes[item])], -HUGE_VAL);
    total += right - *std::max_element(own.begin(), own.end());
  }
  return total / static_cast<double>(classes.size());
}

// The size of the residual stream between each layer's attention and its FFN.
Tensor stream_size(const std::string& hook, const Tensor& value, const KeyValues& /*keys*/) {
  return hook.find(".middle") == std::string::npos ? Tensor() : sqrt(mean(value * value));
}

int main(int argc, char** argv) try {
  if (argc < 3) throw std::invalid_argument("usage: own_kinds STUDY FOLDER [KEY=VALUE]...");
  ablate::register_mixer({"gated"}, gated_attention);
  ablate::register_mixer({"running", {{"decay", 0.7, "the share of the past"}}}, running_average);
  ablate::register_ffn({"sparse", {{"penalty", 0.01, "weight of the neurons' mean activity"}}}, sparse_ffn);
  ablate::register_optimizer({"signum", {{"beta", 0.9, "decay of the running mean"}}}, signum);
  ablate::register_schedule({"halving"}, halving);
  ablate::register_task({"focal", {{"gamma", 2, "0 is plain cross-entropy"}}},
                        {"classify", focal_loss, {{"margin", true, margin}}});
  ablate::register_analysis({"stream_size"}, stream_size);
  std::cout << ablate::run_study_file(argv[1], {argv[2], {argv + 3, argv + argc}}).table;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
