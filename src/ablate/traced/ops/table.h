#pragma once

#include <functional>
#include <map>
#include <string>

#include "ablate/tensor.h"

// The ops that a graph file may hold. The tracer is sent their names, and decomposes all others. An op is named as in
// PyTorch, with its overload if it stands for only one. A stored graph relies on its ops, so none may go or change.
namespace ablate {

class OpCall;

using OneResult = std::function<Tensor(const OpCall&)>;
using SeveralResults = std::function<Tensors(const OpCall&)>;

struct TracedOp {
  SeveralResults rule;
  bool is_elementwise = false;
  // For complex numbers, `rule` may serve the real and the imaginary parts alike. Or `on_complex` gives both parts of
  // the one result, or a real result.
  bool by_parts = false;
  SeveralResults on_complex;
};

class TracedOps : public std::map<std::string, TracedOp> {
 public:
  TracedOp& add(const std::string& name, const OneResult& rule);
  void add_elementwise(const std::string& name, const OneResult& rule) { add(name, rule).is_elementwise = true; }
  void add_by_parts(const std::string& name, const OneResult& rule) { add(name, rule).by_parts = true; }
};

const TracedOps& traced_ops();
// These have no rule.
inline bool is_leaf_op(const std::string& name) { return name == "input" || name == "parameter" || name == "constant"; }

void add_elementwise_ops(TracedOps& ops);
void add_layout_ops(TracedOps& ops);
void add_indexing_ops(TracedOps& ops);
void add_reduction_ops(TracedOps& ops);
void add_product_ops(TracedOps& ops);
void add_window_ops(TracedOps& ops);
void add_complex_ops(TracedOps& ops);

}  // namespace ablate
