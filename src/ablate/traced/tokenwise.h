#pragma once

#include "ablate/traced/traced_graph.h"

namespace ablate {

// Whether a block's result for a token follows from that token's features alone, whatever its place and the length. It
// is read from the graph, and is false where that leaves any doubt, as for a block that reads `mask` or `positions`.
bool is_tokenwise(const TracedGraph& graph);

}  // namespace ablate
