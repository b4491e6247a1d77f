#pragma once

#include <map>

#include "ablate/nn/block_rows.h"
#include "ablate/nn/scope.h"
#include "ablate/traced/traced_graph.h"

// A PyTorch module's graph as a part of a model.
namespace ablate {

// Such as width and heads, for a module's constructor.
using BlockSizes = std::map<std::string, int64_t>;

// What one place of a model asks of a block.
struct BlockRequest {
  BlockChoice choice;
  BlockSizes offered;
  Shape shape;  // of `x` and of the result, with kFreeBatch and kFreeLength
};

struct TracedBlock {
  // `named` has only the sizes that the constructor names.
  TracedBlock(BlockRequest named, TracedGraph traced);

  // Whether tracing for that would give the same graph.
  bool serves(const BlockRequest& other) const;

  BlockRequest request;
  TracedGraph graph;
  bool is_tokenwise;
};

// The module's result for rows as it expects them. Its parameters are named below `at`.
Tensor build_block(const Scope& at, const TracedGraph& graph, const RowInputs& inputs);
// The same in the model's layout: [tokens, features], or attention's [rows, heads, length, length].
Tensor run_traced_block(const Scope& at, const TracedBlock& block, BlockRows rows, const Tensor& x);

}  // namespace ablate
