#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ablate {

// One cell of a CSV file, quoted if need be. Text that a spreadsheet would run as a formula, such as =1+1, gets a
// leading apostrophe; numbers such as -1 stay as they are.
std::string csv_cell(std::string_view text);

// Takes that apostrophe off again.
std::string_view unguarded_cell(std::string_view cell);

// The cells with commas between them and a final line break.
std::string csv_row(const std::vector<std::string>& cells);

}  // namespace ablate
