#include "ablate/models/weights.h"

#include <algorithm>
#include <set>

#include "ablate/base/log.h"
#include "ablate/base/parallel.h"
#include "ablate/models/initialization.h"
#include "ablate/models/size.h"

namespace ablate {
namespace {

// For each axis, where the parameter's entries lie in the source's tensor.
std::optional<std::vector<std::vector<int64_t>>> places_in(const Parameter& parameter, const SourceTensors& source) {
  const auto found = source.find(parameter.name);
  if (found == source.end() || found->second.axes.size() != parameter.axes.size()) return std::nullopt;
  std::vector<std::vector<int64_t>> places;
  for (size_t axis = 0; axis < parameter.axes.size(); ++axis) {
    const Units& wanted = parameter.axes[axis];
    const Units& held = found->second.axes[axis];
    if (wanted.whole * wanted.size != held.whole * held.size) return std::nullopt;
    if (wanted.kept == held.kept && wanted.size == held.size) {
      places.push_back(axis_range(0, wanted.length()));
      continue;
    }
    const std::vector<int64_t> entries = held.entries();
    std::vector<int64_t>& chosen = places.emplace_back();
    for (const int64_t entry : wanted.entries()) {
      const auto place = std::ranges::lower_bound(entries, entry);
      if (place == entries.end() || *place != entry) return std::nullopt;
      chosen.push_back(place - entries.begin());
    }
  }
  return places;
}

// In the type that the source has.
std::optional<HostArray> cut_to_fit(const Parameter& parameter, const SourceTensors& source) {
  const auto places = places_in(parameter, source);
  if (!places) return std::nullopt;
  HostArray value = source.at(parameter.name).read();
  for (int64_t axis = 0; axis < std::ssize(*places); ++axis) value = value.select(axis, (*places)[axis]);
  return value;
}

Arrays upload_each(const Architecture& model, const std::function<Array(const Parameter&)>& upload) {
  const double start = monotonic_seconds();
  const std::vector<Parameter> parameters = parameters_of(model);
  std::vector<Array> arrays(parameters.size());
  // The other cores are loading programs.
  parallel_for(
      std::ssize(parameters), [&](int64_t i) { arrays[i] = upload(parameters[i]); }, std::min(4, core_count() / 2));
  Arrays weights;
  for (size_t i = 0; i < arrays.size(); ++i) weights[parameters[i].name] = std::move(arrays[i]);
  log_debug("uploaded the weights in {:.2f} s", monotonic_seconds() - start);
  return weights;
}

}  // namespace

WeightTransfer plan_transfer(const Architecture& model, const SourceTensors& source) {
  WeightTransfer plan;
  for (const Parameter& parameter : parameters_of(model)) {
    (places_in(parameter, source) ? plan.loaded : plan.fresh).push_back(parameter.name);
  }
  for (const auto& [name, tensor] : source) {
    if (!std::ranges::binary_search(plan.loaded, name)) plan.dropped.push_back(name);
  }
  return plan;
}

std::optional<HostArray> transfer(const Parameter& parameter, const SourceTensors& source) {
  const std::optional<HostArray> value = cut_to_fit(parameter, source);
  return value ? std::optional(value->to_float32()) : std::nullopt;
}

HostArray starting_value(const Architecture& model, const Parameter& parameter, const SourceTensors& source,
                         int64_t seed) {
  const auto trained = transfer(parameter, source);
  return trained ? *trained : fresh_value(model.config, parameter, seed);
}

Arrays upload_weights(const Mesh& mesh, const Architecture& model, const SourceTensors& source, int64_t seed,
                      int64_t shards) {
  return upload_each(model, [&](const Parameter& parameter) {
    return Array(mesh, starting_value(model, parameter, source, seed), parameter.split_axis(shards));
  });
}

Arrays upload_for_scoring(const Mesh& mesh, const Architecture& model, const SourceTensors& source, DType matrices) {
  return upload_each(model, [&](const Parameter& parameter) {
    if (parameter.dtype(matrices) == DType::kF32) return Array(mesh, starting_value(model, parameter, source, 0));
    const std::optional<HostArray> stored = cut_to_fit(parameter, source);
    return Array(mesh, (stored ? *stored : starting_value(model, parameter, source, 0)).to_bfloat16());
  });
}

HostArray view_of(const Safetensors& file, const StoredTensor& tensor) {
  static const std::map<std::string, DType> kTypes = {
      {"F32", DType::kF32}, {"F16", DType::kF16}, {"BF16", DType::kBF16}};
  const auto dtype = kTypes.find(tensor.dtype);
  if (dtype == kTypes.end())
    reject("tensor '{}' is {}; ablate reads F32, F16 and BF16 weights", tensor.name, tensor.dtype);
  return {dtype->second, tensor.shape, tensor.bytes, file.mapping()};
}

std::string write_arrays(Store& store, const std::string& key, const HostArrays& arrays,
                         const std::map<std::string, std::string>& metadata, bool checked) {
  std::vector<HostArray> floats;
  std::vector<StoredTensor> tensors;
  for (const auto& [name, array] : arrays)
    tensors.push_back({name, "F32", array.shape(), floats.emplace_back(array.to_float32()).bytes()});
  return write_safetensors(store, key, tensors, checked ? with_checksum(metadata, tensors) : metadata);
}

SourceTensors as_source(const Architecture& model, const HostArrays& arrays, const std::string& where) {
  SourceTensors source;
  for (const Parameter& parameter : parameters_of(model)) {
    const auto found = arrays.find(parameter.name);
    if (found == arrays.end())
      reject("{}: tensor '{}' is missing; the file does not belong to this model", where, parameter.name);
    if (found->second.shape() != parameter.shape()) {
      reject("{}: tensor '{}' is {}, where the model needs {}; the file does not belong to this model", where,
             parameter.name, shape_text(found->second.shape()), shape_text(parameter.shape()));
    }
    source[parameter.name] = {parameter.axes, [array = found->second] { return array; }};
  }
  for (const auto& [name, array] : arrays) {
    if (!source.contains(name)) reject("{}: the model has no tensor '{}'; the file does not belong to it", where, name);
  }
  return source;
}

}  // namespace ablate
