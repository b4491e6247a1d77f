#include "ablate/model/parameters.h"

#include <algorithm>
#include <cmath>

#include "ablate/base/parallel.h"
#include "ablate/base/random.h"

namespace ablate {
namespace {

// Whether freezing the site freezes all of the parameter. A block's norm belongs to the block.
bool covers(const Site& site, const std::string& name) {
  const std::string path = site.name();
  return name.starts_with(path + ".") || name.starts_with(path + "_norm.");
}

bool is_frozen(const Architecture& model, SiteKind kind, int64_t layer, int64_t unit) {
  return std::ranges::any_of(model.frozen, [&](const Site& site) {
    return site.kind == kind && site.layer == layer && site.first <= unit && unit <= site.last;
  });
}

bool is_frozen(const Architecture& model, Units::Kind kind, int64_t layer, int64_t unit) {
  if (kind != Units::Kind::kKvHeads) {
    return is_frozen(model, kind == Units::Kind::kHeads ? SiteKind::kHead : SiteKind::kNeurons, layer, unit);
  }
  // A frozen head must not change, so neither may the keys and values that it shares.
  const int64_t group = model.config.heads / model.config.kv_heads;
  return std::ranges::any_of(axis_range(unit * group, (unit + 1) * group),
                             [&](int64_t head) { return is_frozen(model, SiteKind::kHead, layer, head); });
}

}  // namespace

std::vector<int64_t> Units::entries() const {
  std::vector<int64_t> places;
  places.reserve(length());
  for (const int64_t unit : kept) {
    for (int64_t i = 0; i < size; ++i) places.push_back(unit * size + i);
  }
  return places;
}

Shape Parameter::shape() const {
  Shape sizes;
  for (const Units& axis : axes) sizes.push_back(axis.length());
  return sizes;
}

int64_t Parameter::split_axis(int64_t shards) const {
  for (int64_t axis = 0; axis < std::ssize(axes) && shards > 1; ++axis) {
    if (axes[axis].length() % shards == 0) return axis;
  }
  return kReplicated;
}

HostArray initial_value(const Parameter& parameter, double std_dev, int64_t seed) {
  HostArray value(DType::kF32, parameter.shape());
  const std::span<float> numbers = value.mutable_values<float>();
  if (parameter.init == Init::kOnes) std::ranges::fill(numbers, 1);
  if (parameter.init == Init::kOnes || parameter.init == Init::kZeros) return value;
  if (parameter.init == Init::kFanOut)
    std_dev = std::sqrt(2.0 * static_cast<double>(parameter.axes.at(1).length()) / static_cast<double>(value.size()));

  const Random source = Random(seed).at("weights").at(parameter.name);
  const std::vector<int64_t> rows = parameter.axes.at(0).entries();
  const std::vector<int64_t> columns =
      parameter.axes.size() == 2 ? parameter.axes[1].entries() : axis_range(0, value.size() / std::ssize(rows));
  const auto fill_row = [&](int64_t row) {
    const Random line = source.at(rows[row]);
    for (size_t column = 0; column < columns.size(); ++column) {
      numbers[row * columns.size() + column] = static_cast<float>(std_dev) * line.at(columns[column]).normal();
    }
  };
  parallel_for(std::ssize(rows), fill_row, numbers.size() > 100'000 ? core_count() : 1);
  return value;
}

bool is_frozen(const Architecture& model, const std::string& name) {
  return std::ranges::any_of(model.frozen, [&](const Site& site) { return covers(site, name); });
}

Trainable trainable_part(const Architecture& model, const Parameter& parameter) {
  if (parameter.is_statistic() || is_frozen(model, parameter.name)) return {};
  for (int64_t axis = 0; axis < std::ssize(parameter.axes) && !model.frozen.empty(); ++axis) {
    const Units& units = parameter.axes[axis];
    if (units.kind == Units::Kind::kNone) continue;
    std::vector<float> mask;
    for (const int64_t unit : units.kept)
      mask.insert(mask.end(), units.size, is_frozen(model, units.kind, parameter.layer, unit) ? 0 : 1);
    const int64_t free = std::ranges::count(mask, 1.0F);
    if (free < units.length()) return {parameter.count() / units.length() * free, axis, mask};
  }
  return {parameter.count()};
}

}  // namespace ablate
