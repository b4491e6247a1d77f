#include "ablate/traced/formula.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "ablate/traced/sealed.h"
#include "ablate/traced/traced_graph.h"

namespace ablate {
namespace {

double apply_function(const std::string& name, double x) {
  if (std::isnan(x)) return x;
  if (name == "not") return x == 0 ? 1 : 0;
  if (name == "abs") return std::abs(x);
  if (name == "floor") return std::floor(x);
  if (name == "ceil") return std::ceil(x);
  if (name == "trunc") return std::trunc(x);
  if (name == "round") return std::nearbyint(x);
  if (name == "sqrt") return std::sqrt(x);
  if (name == "log2") return std::log2(x);
  fail("there is no function '{}'", name);
}

// As in Python. NaN stands for its error at a division by 0.
double apply_operator(const std::string& name, double a, double b) {
  if (name == "and") return a == 0 || std::isnan(a) ? a : b;
  if (name == "or") return a != 0 ? a : b;
  if (std::isnan(a) || std::isnan(b) || (b == 0 && (name == "/" || name == "//" || name == "%"))) return std::nan("");
  if (name == "+") return a + b;
  if (name == "*") return a * b;
  if (name == "/") return a / b;
  if (name == "//") return std::floor(a / b);
  if (name == "%") return a - b * std::floor(a / b);
  if (name == "**") return std::pow(a, b);
  if (name == "max") return std::max(a, b);
  if (name == "min") return std::min(a, b);
  const std::map<std::string_view, bool> conditions = {{"==", a == b}, {"!=", a != b}, {"<", a < b},
                                                       {"<=", a <= b}, {">", a > b},   {">=", a >= b}};
  if (!conditions.contains(name)) fail("there is no operator '{}'", name);
  return conditions.at(name) ? 1 : 0;
}

}  // namespace

double FreeSizes::value_of(const Json& formula) const {
  if (formula.is_number()) return formula.get<double>();
  if (formula.is_boolean()) return formula.get<bool>() ? 1 : 0;
  if (formula == "batch") return static_cast<double>(batch);
  if (formula == "length") return static_cast<double>(length);
  if (formula == "inf" || formula == "-inf") return formula == "inf" ? HUGE_VAL : -HUGE_VAL;
  if (formula == "nan") return std::nan("");
  const std::string name = formula.at(0);
  double value = value_of(formula.at(1));
  if (formula.size() == 2) return apply_function(name, value);
  for (size_t i = 2; i < formula.size(); ++i) value = apply_operator(name, value, value_of(formula[i]));
  return value;
}

Shape FreeSizes::shape_of(const Json& formulas) const {
  Shape shape;
  for (const Json& formula : formulas.get_ref<const Json::array_t&>()) {
    const double size = value_of(formula);
    if (!(size >= 0 && size <= INT32_MAX)) fail("an axis would have {} entries", size);
    shape.push_back(static_cast<int64_t>(size));
  }
  check_element_count(shape);
  return shape;
}

Shape FreeSizes::fill(Shape pattern) const {
  std::ranges::replace(pattern, kFreeBatch, batch);
  std::ranges::replace(pattern, kFreeLength, length);
  return pattern;
}

}  // namespace ablate
