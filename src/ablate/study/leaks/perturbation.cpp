#include "ablate/study/leaks/perturbation.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ablate/base/hash.h"

namespace ablate {
namespace {

// Of the parameters. A gate that is shut by one sign is open with the other, and a logarithm needs the first.
enum class ProbeSigns : uint8_t { kPositive, kNegative, kMixed };

// Far from 0 and from whatever the block starts with, since training may take it anywhere.
HostArray probe_parameter(const Port& port, ProbeSigns signs) {
  HostArray array(port.dtype, port.shape);
  if (port.dtype != DType::kF32) return array;
  const Random random = Random(0).at(port.name);
  const std::span<float> values = array.mutable_values<float>();
  const bool is_matrix = std::ranges::count_if(port.shape, [](int64_t size) { return size > 1; }) > 1;
  const double size = is_matrix ? 2 * std::sqrt(static_cast<double>(port.shape[0]) / std::ssize(values)) : 1;
  for (size_t i = 0; i < values.size(); ++i) {
    const Random draw = random.at(i);
    const bool flips = (is_matrix || signs == ProbeSigns::kMixed) && (draw.bits() & 1U) != 0;
    const bool is_negative = flips != (signs == ProbeSigns::kNegative);
    values[i] = static_cast<float>((0.25 + 0.5 * draw.uniform()) * (is_negative ? -size : size));
  }
  return array;
}

std::span<const float> row_of(const HostArray& y, int64_t token) {
  return y.values<float>().subspan(token * y.shape()[1], y.shape()[1]);
}

// A number that is not finite shows nothing, since random parameters may overflow where trained ones do not.
double largest_gap(std::span<const float> a, std::span<const float> b) {
  float largest = 0;
  for (size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    const float gap = std::abs(a[i] - b[i]);
    if (gap > largest && std::isfinite(gap)) largest = gap;
  }
  return largest;
}

// The probe's programs, with one draw of the parameters.
class ProbedBlock {
 public:
  ProbedBlock(const BlockProbe& probed, Backend& backend) : probe(probed), mesh_(backend.device(0)) {
    in_batch = backend.compile(probe.in_batch);
    if (!probe.alone.outputs.empty()) alone = backend.compile(probe.alone);
    if (!probe.packed.outputs.empty()) packed = backend.compile(probe.packed);
    for (const auto& [name, value] : probe.frozen) parameters_[name] = Array(mesh_, value);
  }

  void draw_parameters(ProbeSigns signs) {
    // A larger matrix has both signs anyway, and is slow to draw.
    constexpr int64_t kMostRedrawn = 1 << 16;
    const HostArrays layout = probe.batch.layout();
    for (const Port& port : in_batch.inputs()) {
      if (port.name == kProbeInput || layout.contains(port.name) || probe.frozen.contains(port.name)) continue;
      if (!parameters_.contains(port.name) || element_count(port.shape) <= kMostRedrawn)
        parameters_[port.name] = Array(mesh_, probe_parameter(port, signs));
    }
  }

  HostArray run(const Program& program, const ProbeBatch& batch, const HostArray& x) const {
    Arrays inputs = {{kProbeInput, Array(mesh_, x)}};
    for (const auto& [name, value] : batch.layout()) inputs[name] = Array(mesh_, value);
    return program.run(mesh_, {&inputs, &parameters_}).at("y").to_host();
  }

  const BlockProbe& probe;
  Program in_batch;
  std::optional<Program> alone;
  std::optional<Program> packed;

 private:
  Mesh mesh_;
  Arrays parameters_;
};

// Tokens from `first` to `end`.
struct TokenRange {
  int64_t first;
  int64_t end;
};

// Each place at which a sequence can be cut into earlier and later tokens, or as many as are cheap. A leak may stay
// within a chunk, so one cut is not enough.
std::vector<int64_t> cuts_to_try(const BlockProbe& probe) {
  constexpr double kBudget = 2e9;
  constexpr int64_t kLeast = 6;
  constexpr int64_t kMost = 64;
  const int64_t length = probe.batch.shape.row_length;
  std::vector<int64_t> cuts = {1, length - 1, length / 2 + 1, length / 2, 2, 3};
  for (const int64_t cut : Random(0).permutation(length)) {
    if (cut > 0 && std::ranges::count(cuts, cut) == 0) cuts.push_back(cut);
  }
  const auto affordable = static_cast<int64_t>(kBudget / cost_of_run(probe.in_batch));
  cuts.resize(std::min(std::ssize(cuts), std::clamp(affordable, kLeast, kMost)));
  return cuts;
}

// One draw of the tokens, with the block's results and how much rounding can move them.
class PerturbationTrial {
 public:
  PerturbationTrial(const ProbedBlock& block, const ProbeBatch& batch, const Random& random, bool positive)
      : block_(block),
        batch_(batch),
        random_(random),
        positive_(positive),
        x_(batch_.features(block.probe.features, random, 1, positive)),
        others_(batch_.features(block.probe.features, random.at("others"), 2, positive)),
        y_(run(x_)),
        tolerances_(measure_rounding()) {}

  bool shows(Leak leak) const {
    switch (leak) {
      case Leak::kLaterTokens: return block_.probe.causal && reads_later_tokens();
      case Leak::kOtherExamples: return reads_other_examples();
      case Leak::kPadding: break;
    }
    return reads_padding() || differs_alone();
  }

  bool is_finite() const { return is_finite(y_); }

  bool is_the_same_packed() const {
    const HostArray y = block_.run(*block_.packed, batch_, x_);
    return is_finite(y) == is_finite() && !differs(y, {0, end_of_tokens()});
  }

 private:
  HostArray run(const HostArray& x) const { return block_.run(block_.in_batch, batch_, x); }
  int64_t end_of_tokens() const { return batch_.sequences.back().start + batch_.sequences.back().length; }

  bool is_finite(const HostArray& y) const {
    return std::ranges::all_of(y.values<float>().first(end_of_tokens() * y.shape()[1]),
                               [](float value) { return std::isfinite(value); });
  }

  // Moving each input by its last bit rounds everything after it anew, and shows how much the block magnifies that.
  std::vector<double> measure_rounding() const {
    constexpr double kMargin = 32;
    constexpr double kLeastShare = 4e-6;
    std::vector<float> moved(x_.values<float>().begin(), x_.values<float>().end());
    for (size_t i = 0; i < moved.size(); ++i)
      moved[i] = std::nextafter(moved[i], (random_.at(i).bits() & 1U) != 0 ? HUGE_VALF : -HUGE_VALF);
    const HostArray y = run(HostArray::of(moved, x_.shape()));
    const std::vector<float> zeros(y.shape()[1]);
    std::vector<double> noise(end_of_tokens());
    for (int64_t token = 0; token < end_of_tokens(); ++token) {
      noise[token] = kMargin * largest_gap(row_of(y_, token), row_of(y, token)) +
                     kLeastShare * largest_gap(row_of(y_, token), zeros);
    }
    std::vector<double> sorted = noise;
    std::ranges::sort(sorted);
    for (double& each : noise) each = std::max(each, sorted[sorted.size() / 2]);
    return noise;
  }

  // `y` has those tokens `shift` rows earlier.
  bool differs(const HostArray& y, TokenRange watched, int64_t shift = 0) const {
    for (int64_t token = watched.first; token < watched.end; ++token) {
      if (largest_gap(row_of(y_, token), row_of(y, token - shift)) > tolerances_[token]) return true;
    }
    return false;
  }

  bool reads(TokenRange watched, std::initializer_list<TokenRange> changed) const {
    const int64_t width = block_.probe.features;
    std::vector<float> x(x_.values<float>().begin(), x_.values<float>().end());
    for (const auto& [first, end] : changed)
      std::copy_n(others_.values<float>().data() + first * width, (end - first) * width, x.data() + first * width);
    return differs(run(HostArray::of(x, x_.shape())), watched);
  }

  bool reads_later_tokens() const {
    return std::ranges::any_of(cuts_to_try(block_.probe),
                               [&](int64_t cut) { return reads({0, cut}, {{cut, batch_.shape.row_length}}); });
  }

  bool reads_other_examples() const {
    return std::ranges::any_of(batch_.sequences, [&](const ProbeBatch::Sequence& own) {
      return reads({own.start, own.start + own.length}, {{0, own.start}, {own.start + own.length, end_of_tokens()}});
    });
  }

  bool reads_padding() const { return reads({0, end_of_tokens()}, {{end_of_tokens(), batch_.shape.tokens()}}); }

  bool differs_alone() const {
    if (!block_.alone) return false;
    const ProbeBatch& alone = block_.probe.short_batch;
    const HostArray y = block_.run(*block_.alone, alone, alone.features(block_.probe.features, random_, 1, positive_));
    return differs(y, {batch_.sequences.back().start, end_of_tokens()}, batch_.sequences.back().start);
  }

  const ProbedBlock& block_;
  const ProbeBatch& batch_;
  Random random_;
  bool positive_;
  HostArray x_;
  HostArray others_;
  HostArray y_;
  std::vector<double> tolerances_;  // for each token
};

}  // namespace

std::string BlockProbe::digest() const {
  Sha256 hash;
  for (const Computation* each : {&in_batch, &packed, &alone})
    hash.field(each->outputs.empty() ? "" : to_stablehlo(*each).digest);
  return hash.field(strf("{} {} {}", features, causal, batch.shape.examples)).hex();
}

double cost_of_run(const Computation& computation) {
  constexpr double kForEachElement = 4;
  double cost = computation.flops();
  for (const Tensor& op : computation.ops()) cost += kForEachElement * static_cast<double>(element_count(op.shape()));
  return cost;
}

ProbeFindings perturb(const BlockProbe& probe, Backend& backend) {
  ProbedBlock block(probe, backend);
  ProbeFindings found;
  bool differs_packed = !block.packed;
  const ProbeBatch shifted = ProbeBatch::shifted(probe.batch.shape.row_length);
  for (const ProbeSigns signs : {ProbeSigns::kPositive, ProbeSigns::kNegative, ProbeSigns::kMixed}) {
    block.draw_parameters(signs);
    const auto trial = [&](int64_t number, const ProbeBatch& batch) {
      return PerturbationTrial(block, batch, Random(number).at(static_cast<int>(signs)),
                               signs == ProbeSigns::kPositive);
    };
    const PerturbationTrial first = trial(0, probe.batch);
    for (const Leak leak : {Leak::kLaterTokens, Leak::kOtherExamples, Leak::kPadding}) {
      // An example that reads others, or past its end, also differs when it is alone.
      if (found.leaks.contains(leak) || (leak == Leak::kPadding && !found.leaks.empty())) continue;
      // Rounding may tip a threshold, as in a top-k, but not for three draws in a row.
      if (first.shows(leak) && trial(1, probe.batch).shows(leak) && trial(2, probe.batch).shows(leak))
        found.leaks.insert(leak);
    }
    differs_packed = differs_packed || !first.is_the_same_packed() || !trial(0, shifted).is_the_same_packed();
    found.packs = !differs_packed && (found.packs || first.is_finite());
  }
  return found;
}

}  // namespace ablate
