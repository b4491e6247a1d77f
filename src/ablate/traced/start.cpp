// Draws a parameter's start by the steps that starts.py wrote down. Each step gives a flat array.

#include "ablate/traced/start.h"

#include <algorithm>
#include <boost/math/special_functions/erf.hpp>
#include <cmath>
#include <map>
#include <numeric>

#include "ablate/base/random.h"
#include "ablate/traced/record.h"

namespace ablate {
namespace {

using Numbers = std::vector<float>;
using StartInputs = std::vector<const Numbers*>;

// A single number stands for as many as are needed.
double entry_of(const Numbers& numbers, size_t index) { return numbers.at(numbers.size() == 1 ? 0 : index); }

// Finite even at ±1, which rounding can give.
double inverse_erf(double x) {
  using Quick = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  return std::isnan(x) ? x : boost::math::erf_inv(std::clamp(x, -1 + 0x1p-25, 1 - 0x1p-25), Quick());
}

using StartFunction = double (*)(double, double, double);

const std::map<std::string, StartFunction>& start_functions() {
  static const std::map<std::string, StartFunction> functions = {
      {"neg", [](double x, double, double) { return -x; }},
      {"abs", [](double x, double, double) { return std::abs(x); }},
      {"exp", [](double x, double, double) { return std::exp(x); }},
      {"expm1", [](double x, double, double) { return std::expm1(x); }},
      {"log", [](double x, double, double) { return std::log(x); }},
      {"log1p", [](double x, double, double) { return std::log1p(x); }},
      {"sqrt", [](double x, double, double) { return std::sqrt(x); }},
      {"rsqrt", [](double x, double, double) { return 1 / std::sqrt(x); }},
      {"reciprocal", [](double x, double, double) { return 1 / x; }},
      {"sign", [](double x, double, double) { return x == 0 ? 0 : std::copysign(1.0, x); }},
      {"floor", [](double x, double, double) { return std::floor(x); }},
      {"trunc", [](double x, double, double) { return std::trunc(x); }},
      {"sin", [](double x, double, double) { return std::sin(x); }},
      {"cos", [](double x, double, double) { return std::cos(x); }},
      {"tanh", [](double x, double, double) { return std::tanh(x); }},
      {"sigmoid", [](double x, double, double) { return 1 / (1 + std::exp(-x)); }},
      {"erfinv", [](double x, double, double) { return inverse_erf(x); }},
      {"add", [](double a, double b, double) { return a + b; }},
      {"sub", [](double a, double b, double) { return a - b; }},
      {"mul", [](double a, double b, double) { return a * b; }},
      {"div", [](double a, double b, double) { return a / b; }},
      {"pow", [](double a, double b, double) { return std::pow(a, b); }},
      {"maximum", [](double a, double b, double) { return std::max(a, b); }},
      {"minimum", [](double a, double b, double) { return std::min(a, b); }},
      {"lt", [](double a, double b, double) { return a < b ? 1.0 : 0.0; }},
      {"le", [](double a, double b, double) { return a <= b ? 1.0 : 0.0; }},
      {"gt", [](double a, double b, double) { return a > b ? 1.0 : 0.0; }},
      {"ge", [](double a, double b, double) { return a >= b ? 1.0 : 0.0; }},
      {"where", [](double condition, double a, double b) { return condition != 0 ? a : b; }},
  };
  return functions;
}

template <class Entry>
Numbers generated(int64_t count, const Entry& entry) {
  Numbers numbers(count);
  for (int64_t i = 0; i < count; ++i) numbers[i] = static_cast<float>(entry(i));
  return numbers;
}

Numbers stored_numbers(const HostArray& array) {
  return generated(array.size(), [&](int64_t i) -> double {
    if (array.dtype() == DType::kBool) return array.values<uint8_t>()[i];
    if (array.dtype() == DType::kI32) return array.values<int32_t>()[i];
    return array.values<float>()[i];
  });
}

// Where each element of a view lies in its storage.
std::vector<int64_t> places_in_storage(const Json& step) {
  const Shape sizes = stored_shape(step.at("sizes"));
  if (element_count(sizes) > INT32_MAX) fail("a view of {} is too large", shape_text(sizes));
  if (element_count(sizes) == 0) return {};
  std::vector<int64_t> places = {whole_number(step.at("offset"), 0, INT32_MAX)};
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const int64_t stride = whole_number(step.at("strides").at(axis), 0, INT32_MAX);
    std::vector<int64_t> finer;
    finer.reserve(places.size() * sizes[axis]);
    for (const int64_t place : places) {
      for (int64_t i = 0; i < sizes[axis]; ++i) finer.push_back(place + i * stride);
    }
    places = std::move(finer);
  }
  return places;
}

int64_t divisor_of(const Json& value, const Numbers& numbers) {
  const int64_t divisor = whole_number(value, 1, std::ssize(numbers));
  if (std::ssize(numbers) % divisor != 0) fail("{} numbers make no matrix with a side of {}", numbers.size(), divisor);
  return divisor;
}

Numbers transposed_matrix(const Numbers& matrix, int64_t rows) {
  const int64_t columns = std::ssize(matrix) / rows;
  return generated(std::ssize(matrix), [&](int64_t i) { return matrix[i % rows * columns + i / rows]; });
}

double dot_product(const float* a, const float* b, int64_t count) {
  return std::transform_reduce(a, a + count, b, 0.0, std::plus<>(), std::multiplies<double>());
}

Numbers matrix_product(const Numbers& left, const Numbers& right, const Json& step, int64_t count) {
  const int64_t depth = divisor_of(step.at("depth"), left);
  const Numbers by_column = transposed_matrix(right, divisor_of(step.at("depth"), right));
  const int64_t columns = std::ssize(right) / depth;
  return generated(count, [&](int64_t i) {
    return dot_product(&left.at(i / columns * depth), &by_column[i % columns * depth], depth);
  });
}

// The Q of a QR decomposition, by modified Gram-Schmidt.
Numbers orthonormal_columns(const Numbers& matrix, int64_t rows) {
  Numbers columns = transposed_matrix(matrix, rows);
  for (size_t first = 0; first < columns.size(); first += rows) {
    float* column = &columns[first];
    for (const float* earlier = columns.data(); earlier != column; earlier += rows) {
      const auto share = static_cast<float>(dot_product(column, earlier, rows));
      for (int64_t i = 0; i < rows; ++i) column[i] -= share * earlier[i];
    }
    const auto norm = static_cast<float>(std::sqrt(dot_product(column, column, rows)));
    for (int64_t i = 0; i < rows; ++i) column[i] /= norm;
  }
  return transposed_matrix(columns, std::ssize(matrix) / rows);
}

Numbers rearranged(const std::string& op, const Json& step, int64_t count, const StartInputs& in) {
  const Numbers& x = *in.at(0);
  if (op == "view" || op == "put") {
    const std::vector<int64_t> places = places_in_storage(step);
    if (op == "view") return generated(std::ssize(places), [&](int64_t i) { return entry_of(x, places[i]); });
    Numbers whole = generated(count, [&](int64_t i) { return entry_of(x, i); });
    for (size_t i = 0; i < places.size(); ++i) whole.at(places[i]) = static_cast<float>(entry_of(*in.at(1), i));
    return whole;
  }
  if (op == "join") {
    Numbers joined;
    for (const Numbers* part : in) joined.insert(joined.end(), part->begin(), part->end());
    return joined;
  }
  if (op == "sum") {
    const int64_t depth = std::ssize(x) / divisor_of(count, x);
    return generated(count, [&](int64_t i) { return std::reduce(&x[i * depth], &x[i * depth] + depth, 0.0); });
  }
  if (op == "argsort") {
    std::vector<int64_t> order = axis_range(0, std::ssize(x));
    std::ranges::stable_sort(order, [&](int64_t a, int64_t b) { return std::is_lt(std::strong_order(x[a], x[b])); });
    return generated(std::ssize(x), [&](int64_t i) { return order[i]; });
  }
  if (op == "matmul") return matrix_product(x, *in.at(1), step, count);
  if (op == "orthonormal") return orthonormal_columns(x, divisor_of(step.at("rows"), x));
  fail("there is no step '{}'", op);
}

struct StartDraws {
  const Sealed& file;
  std::string prefix;
  Random weights;

  Numbers result_of(const Json& step, int64_t count, const StartInputs& in) const {
    const std::string op = step.at("op");
    if (op == "normal" || op == "uniform") {
      const Random source = weights.at(prefix + step.at("of").get<std::string>()).at(step.at("draw").get<uint64_t>());
      if (op == "normal") return generated(count, [&](int64_t i) { return source.at(i).normal(); });
      // As a float, it is neither 0 nor 1.
      return generated(count, [&](int64_t i) { return (std::floor(source.at(i).uniform() * 0x1p23) + 0.5) * 0x1p-23; });
    }
    if (op == "array") {
      const Numbers numbers = stored_numbers(file.array(step.at("values")));
      return generated(count, [&](int64_t i) { return entry_of(numbers, i); });
    }
    if (op == "take") {
      const HostArray places = file.array(step.at("places"));
      return generated(std::ssize(places.values<int32_t>()),
                       [&](int64_t i) { return in.at(0)->at(places.values<int32_t>()[i]); });
    }
    if (!start_functions().contains(op)) return rearranged(op, step, count, in);
    const StartFunction function = start_functions().at(op);
    return generated(count, [&](int64_t i) {
      const auto operand = [&](size_t which) { return which < in.size() ? entry_of(*in[which], i) : 0; };
      return function(operand(0), operand(1), operand(2));
    });
  }

  Numbers run(const Json& steps, int64_t last) const {
    std::map<int64_t, Numbers> results = {{last, {}}};
    const auto inputs_of = [&](int64_t index) { return steps.at(index).value("inputs", Json::array()); };
    for (int64_t index = last; index >= 0; --index) {
      if (!results.contains(index)) continue;
      for (const Json& input : inputs_of(index)) results.try_emplace(whole_number(input, 0, index - 1));
    }
    for (auto& [index, numbers] : results) {
      StartInputs in;
      for (const Json& input : inputs_of(index)) in.push_back(&results.at(input.get<int64_t>()));
      const int64_t count = whole_number(steps.at(index).at("count"), 0, INT32_MAX);
      numbers = result_of(steps.at(index), count, in);
      if (std::ssize(numbers) != count) fail("step {} gives {} numbers, not {}", index, numbers.size(), count);
    }
    return std::move(results.at(last));
  }
};

}  // namespace

bool starts_as_a_gain(const TracedGraph& graph, const TracedParameter& parameter) {
  const GraphRecord& record = graph.record();
  const Json& steps = record.graph().at("steps");
  const Json& last = record.graph().at("parameters").at(record.index_of(parameter.name)).at("step");
  const Json& step = steps.at(whole_number(last, 0, std::ssize(steps) - 1));
  // Equal numbers are stored as one.
  if (step.at("op") != "array" || element_count(stored_shape(step.at("values").at("shape"))) != 1) return false;
  return stored_numbers(record.file.array(step.at("values"))).at(0) != 0;
}

HostArray TracedGraph::start(const std::string& parameter, const std::string& place, int64_t seed) const {
  const size_t index = record_->index_of(parameter);
  const Shape& shape = parameters()[index].shape;
  Numbers numbers;
  blaming([&] { return strf("{}: the start of '{}' is damaged", title(), parameter); },
          [&] {
            const Json& steps = record_->graph().at("steps");
            const Json& last = record_->graph().at("parameters").at(index).at("step");
            const StartDraws draws = {record_->file, place + ".", Random(seed).at("weights")};
            numbers = draws.run(steps, whole_number(last, 0, std::ssize(steps) - 1));
            if (std::ssize(numbers) != element_count(shape)) fail("it has {} numbers", numbers.size());
          });
  return HostArray::of(numbers, shape);
}

}  // namespace ablate
