#pragma once

#include "ablate/runtime/backend.h"
#include "ablate/traced/traced_graph.h"

namespace ablate {

// Runs the graph on TraceResult::samples, and compares with what the module itself gave: values, and the gradients of
// inputs and parameters, with random parameters and at other sizes than were traced, in both modes if they differ.
// Throws InputError, naming the module, if they disagree. Returns the largest difference, as a share of its tensor's
// size.
double check_traced(const TracedGraph& graph, const std::string& samples, Backend& backend);

}  // namespace ablate
