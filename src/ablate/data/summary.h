#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "ablate/data/table.h"

namespace ablate {

// Both read a piece at a time, and log the readers' notes.

// What was detected, the number of rows, and each column's type, lengths and label counts.
std::string summarize_data(const std::string& spec, const TableOptions& options);

// Every row as read, as JSON Lines.
void print_rows(const std::string& spec, const TableOptions& options,
                const std::function<void(std::string_view)>& sink);

}  // namespace ablate
