#pragma once

#include "ablate/graph/computation.h"
#include "ablate/models/architecture.h"

// What only the graph tells of a model with a program's own mixers or FFNs, and of other kinds that it registers.
namespace ablate {

// Of what a computation gives, and of its gradient.
std::string digest_of_function(const Computation& computation);

bool has_custom_blocks(const Architecture& model);

// Changes with what they compute, which no key of the config tells. Empty when it has none.
std::string digest_of_custom_blocks(const Architecture& model);

// Of each that ignores its layer's rotary or ALiBi positions.
std::vector<std::string> warnings_of_custom_mixers(const Architecture& model);

// A program's own task, optimizer, schedule or analysis is also one of these, so that editing it redoes its work.
class CustomKind {
 public:
  virtual ~CustomKind() = default;
  // Changes with what it computes for this model.
  virtual std::string digest(const Architecture& model) const = 0;
};

// Empty for a built-in kind.
template <class Interface>
std::string digest_of_custom_kind(const Chosen<Interface>& kind, const Architecture& model) {
  const auto* custom = dynamic_cast<const CustomKind*>(&*kind);
  return custom != nullptr ? custom->digest(model) : "";
}

}  // namespace ablate
