#pragma once

#include <optional>
#include <vector>

#include "ablate/data/table.h"

namespace ablate {

// A column's numbers as programs and spreadsheets write them: with decimal commas, separated thousands, per cent (81%
// is 0.81) or 20M. A blank, NaN, an infinity and a spreadsheet's error are absent. Throws InputError, with the line,
// for anything else, and where a cell could mean two numbers.
std::vector<std::optional<double>> read_number_column(const Table& table, int64_t column);

}  // namespace ablate
