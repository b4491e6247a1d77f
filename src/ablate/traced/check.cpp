#include "ablate/traced/check.h"

#include <algorithm>
#include <cmath>

#include "ablate/graph/gradient.h"
#include "ablate/graph/ops.h"
#include "ablate/traced/build.h"
#include "ablate/traced/record.h"

namespace ablate {
namespace {

// Rounding gives about 1e-6. But it can also tip one ReLU among thousands, which moves the gradients by much more.
constexpr double kValueTolerance = 1e-3;
constexpr double kGradientTolerance = 1e-2;
constexpr double kToleranceOf16Bits = 5e-2;
// A gradient that is 0 but for rounding, as that of the keys' bias, is measured against this share of the largest.
constexpr double kLeastScale = 1e-2;

struct ExpectedResult {
  std::string output;  // of the program
  std::string what;
  HostArray value;
  double least_scale = 0;
  bool is_gradient = false;
};

double finite_rms(const HostArray& array) {
  double total = 0;
  for (const double value : array.values<float>()) total += std::isfinite(value) ? value * value : 0;
  return std::sqrt(total / static_cast<double>(std::max<int64_t>(array.size(), 1)));
}

double relative_difference(const HostArray& ours, const ExpectedResult& expected) {
  // A mask's -1e9 or lowest float would dwarf all else.
  constexpr double kHuge = 1e8;
  double squares = 0;
  double scale = 0;
  double largest = 0;
  for (int64_t i = 0; i < ours.size(); ++i) {
    const double a = ours.values<float>()[i];
    const double b = expected.value.values<float>()[i];
    if (std::isnan(b) || (std::isinf(b) && (a == b || expected.is_gradient))) continue;
    if (!std::isfinite(a) || std::isinf(b)) return HUGE_VAL;
    if (std::abs(b) > kHuge && !expected.is_gradient) {
      largest = std::max(largest, std::abs(a / b - 1));
    } else {
      squares += (a - b) * (a - b);
      scale += b * b;
    }
  }
  scale = std::max(scale, expected.least_scale * expected.least_scale * static_cast<double>(ours.size()));
  return std::max(largest, squares == 0 ? 0 : std::sqrt(squares / scale));
}

// All samples in one program, since compiling takes longer than running.
class Replay {
 public:
  Replay(const TracedGraph& graph, const Sealed& file, Forms forms) : graph_(graph), file_(file), forms_(forms) {
    computation.name = "check";
    for (const auto& [name, entry] : file.header().at("parameters").items())
      leaves_["parameter " + name] = given(entry);
    for (const Json& sample : file.header().at("samples")) add(sample);
  }

  Computation computation;
  HostArrays values;
  std::vector<ExpectedResult> expected;

 private:
  Tensor given(const Json& entry) {
    const std::string name = strf("given{}", values.size());
    const HostArray& array = values[name] = file_.array(entry);
    return input(name, array.dtype(), array.shape());
  }

  void expect(const Tensor& ours, const Json& entry, const std::string& what) {
    ExpectedResult& result = expected.emplace_back();
    result.output = strf("result{}", expected.size());
    result.what = what;
    result.value = file_.array(entry);
    if (ours.type() != TensorType{result.value.dtype(), result.value.shape()}) fail("{} has another shape", what);
    computation.output(result.output, ours);
  }

  void add(const Json& sample) {
    std::map<std::string, Tensor> inputs;
    for (const auto& [name, entry] : sample.at("inputs").items())
      leaves_["input " + name] = inputs[name] = given(entry);
    TracedHost host;
    host.parameter = [&](const TracedParameter& parameter) { return leaves_.at("parameter " + parameter.name); };
    host.random_bits = [&](const DrawSite& site) {
      const std::string count = std::to_string(element_count(site.shape));
      if (!sample.at("draws").contains(count)) fail("it draws with a generator of its own; use PyTorch's default one");
      return reshape(convert(given(sample.at("draws").at(count)), DType::kU32) * 256, site.shape);
    };
    host.training = sample.at("training");
    host.forms = forms_;
    host.segment_ids = given(sample.at("segment_ids"));
    host.causal = true;
    const Tensor output = build_traced(graph_, inputs, host);
    expect(output, sample.at("output"),
           strf("its result of {} in {}", shape_text(output.shape()), host.training ? "training" : "evaluation"));
    if (sample.contains("gradients")) add_gradients(sample, output);
  }

  void add_gradients(const Json& sample, const Tensor& output) {
    Tensors leaves;
    for (const auto& entry : sample.at("gradients").items()) leaves.push_back(leaves_.at(entry.key()));
    const Tensors found = vjp({output}, {given(sample.at("weights"))}, leaves);
    const size_t first = expected.size();
    double largest = 0;
    for (const auto& [name, entry] : sample.at("gradients").items()) {
      expect(found[expected.size() - first], entry, "the gradient of its " + name);
      largest = std::max(largest, finite_rms(expected.back().value));
    }
    for (size_t i = first; i < expected.size(); ++i) {
      expected[i].is_gradient = true;
      expected[i].least_scale = kLeastScale * largest;
    }
  }

  const TracedGraph& graph_;
  const Sealed& file_;
  Forms forms_;
  std::map<std::string, Tensor> leaves_;
};

[[noreturn]] void refuse_difference(const TracedGraph& graph, const ExpectedResult& expected, double difference) {
  const std::string how = std::isfinite(difference) ? strf("by {:.2g}%", 100 * difference) : "altogether";
  reject_at(graph.where(), "the graph of {} differs from the module itself: {} differs {}; {}", graph.title(),
            expected.what, how,
            expected.is_gradient
                ? "a custom backward or a gradient hook is not traced, so write it as plain ops, such as "
                  "x + (rounded - x).detach()"
                : "look for what torch.export cannot see, for numbers that need 64 bits, and for ties in a sort");
}

}  // namespace

double check_traced(const TracedGraph& graph, const std::string& samples, Backend& backend) {
  const Sealed file(samples, "samples", graph.title());
  std::optional<Replay> replay;
  blaming([&] { return strf("{}: {} cannot be checked against the module", graph.where().str(), graph.title()); },
          [&] { replay.emplace(graph, file, Forms::tuned(backend.platform() == Platform::kCpu, 1)); });

  const Mesh mesh = backend.device(0);
  const Program program = backend.compile(replay->computation);
  Arrays inputs;
  for (const Port& port : program.inputs()) inputs[port.name] = Array(mesh, replay->values.at(port.name));
  const Arrays results = program.run(mesh, {&inputs});
  double largest = 0;
  for (const ExpectedResult& expected : replay->expected) {
    const double difference = relative_difference(results.at(expected.output).to_host(), expected);
    const double tolerance = expected.is_gradient ? kGradientTolerance : kValueTolerance;
    if (difference > (graph.record().has_16_bits ? kToleranceOf16Bits : tolerance))
      refuse_difference(graph, expected, difference);
    largest = std::max(largest, difference);
  }
  return largest;
}

}  // namespace ablate
