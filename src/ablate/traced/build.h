#pragma once

#include <functional>
#include <map>

#include "ablate/kernels/forms.h"
#include "ablate/traced/traced_graph.h"

// Makes a traced graph's ops into ours.
namespace ablate {

// One of the module's dropouts, or another of its random draws.
struct DrawSite {
  enum class Axis : uint8_t { kBatch, kLength, kOther };

  std::string name;  // the submodule's, and a count within it: drop.0
  Shape shape;       // an axis such as batch × heads comes apart
  std::vector<Axis> axes;
};

// What draws depend on. The keys must be particular to the block's place; the site's name is mixed in later.
struct DrawKeys {
  Tensor tokens;     // u32 [batch, length]
  Tensor positions;  // i32 [batch, length]
  Tensor step;       // a u32 that is the same for all of a step's examples; only if the graph draws_by_step()
};

// A u32 for each element, which depends on the site, the token and the feature, and not on where the token lies. A
// second axis of the length counts by position, and a draw for a whole row takes its first token's key.
Tensor paired_bits(const DrawSite& site, const DrawKeys& keys);

// An nn.Linear, or F.linear on parameters.
struct TracedLinear {
  const TracedParameter* weight;  // [outputs, inputs]
  const TracedParameter* bias;    // may be null
  bool by_token;                  // whether the input has a row for each token, in order
};

// The model that the graph becomes a part of.
struct TracedHost {
  // Float32, in the parameter's shape. Called once for each that the graph reads other than through `linear`.
  std::function<Tensor(const TracedParameter&)> parameter;
  // x·Wᵀ + b in any float type, for float32 [rows, inputs]. If it is unset or gives an empty tensor, as it does not get
  // frozen parameters at all, the graph makes the product itself.
  std::function<Tensor(const TracedLinear&, const Tensor& x)> linear;
  // u32, in the site's shape: usually paired_bits. A module may draw in evaluation too.
  std::function<Tensor(const DrawSite&)> random_bits;

  bool training = false;
  DType compute = DType::kF32;  // of linear maps and of scaled_dot_product_attention; all else is float32
  Forms forms;
  // Optional, and only for speed: i32 [batch × length], if the input `mask` is just attention_mask() of these with no
  // window. scaled_dot_product_attention under that mask can then use the fused kernel.
  Tensor segment_ids;
  bool causal = false;
};

// The module's result, in float32. `inputs` are by name and in the request's shapes, from which the batch and the
// length follow; any that it does not read may be left out. Throws InputError for sizes at which the module does not
// work.
Tensor build_traced(const TracedGraph& graph, const std::map<std::string, Tensor>& inputs, const TracedHost& host);

}  // namespace ablate
