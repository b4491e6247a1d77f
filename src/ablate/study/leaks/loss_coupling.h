#pragma once

#include "ablate/traced/trace.h"

namespace ablate {

// Throws InputError, naming the key's line, unless the function gives each row a loss of its own, or the mean of those.
void check_rows_are_apart(const TracedGraph& graph, const std::vector<TraceInput>& inputs, const std::string& key,
                          const Location& where);

}  // namespace ablate
