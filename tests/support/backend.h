#pragma once

#include <vector>

#include "ablate/base/random.h"
#include "ablate/runtime/backend.h"

namespace ablate {

// Four CPU devices, shared by the tests of one program.
inline Backend& test_backend() {
  static Backend backend({.devices = 4});
  return backend;
}

// Runs a computation on host values.
inline HostArrays run_on_host(const Computation& computation, const HostArrays& values) {
  const Mesh mesh = computation.devices > 1 ? test_backend().all_devices() : test_backend().device(0);
  const Program program = test_backend().compile(computation);
  Arrays inputs;
  for (const Port& port : program.inputs()) inputs[port.name] = Array(mesh, values.at(port.name), port.split_axis);
  HostArrays results;
  for (const auto& [name, array] : program.run(mesh, {&inputs})) results[name] = array.to_host();
  return results;
}

template <class Element = float>
HostArray random_array(const Shape& shape, Random random) {
  std::vector<Element> values(element_count(shape));
  for (size_t i = 0; i < values.size(); ++i) values[i] = random.at(i).normal();
  return HostArray::of(values, shape);
}

template <class Element = float>
std::vector<Element> to_vector(const HostArray& array) {
  return {array.values<Element>().begin(), array.values<Element>().end()};
}

}  // namespace ablate
