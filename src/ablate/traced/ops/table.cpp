#include "ablate/traced/ops/table.h"

namespace ablate {

TracedOp& TracedOps::add(const std::string& name, const OneResult& rule) {
  TracedOp& op = (*this)[name];
  op.rule = [rule](const OpCall& call) { return Tensors{rule(call)}; };
  return op;
}

const TracedOps& traced_ops() {
  static const TracedOps all = [] {
    TracedOps ops;
    add_elementwise_ops(ops);
    add_layout_ops(ops);
    add_indexing_ops(ops);
    add_reduction_ops(ops);
    add_product_ops(ops);
    add_window_ops(ops);
    add_complex_ops(ops);
    return ops;
  }();
  return all;
}

}  // namespace ablate
