#pragma once

#include "ablate/traced/traced_graph.h"

namespace ablate {

// Whether all its entries start at one number other than 0, as a gain's do and a linear map's do not.
bool starts_as_a_gain(const TracedGraph& graph, const TracedParameter& parameter);

}  // namespace ablate
