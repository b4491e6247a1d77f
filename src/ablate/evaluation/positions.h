#pragma once

#include "ablate/report/comparison.h"
#include "ablate/report/evidence.h"
#include "ablate/tasks/predictions.h"

// A causal model's loss by how much of the text it has seen.
namespace ablate {

// For each of up to 64 runs of positions, counted from 0: {"first", "last", "tokens", "loss"}. The loss at a position
// is that of the token after it.
Json loss_by_position(const Predictions& predictions);
// The same list, for a terminal.
std::string position_table(const Json& by_position);

// The figure for an entry whose details have such a list as "by_position".
Section position_section(const std::string& entry, const Comparison& comparison);

}  // namespace ablate
