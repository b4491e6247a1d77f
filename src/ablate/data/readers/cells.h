#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ablate/data/table.h"

namespace ablate {

// Cells from the values of formats that have types. The Arrow library has its own copy, so nothing here may use
// another part of ablate.

Cell literal_cell(std::string text);
Cell number_cell(float value);
Cell number_cell(double value);
// A text if the bytes are UTF-8 with no NUL, since some formats store texts as bytes.
Cell binary_cell(std::string_view bytes);
// A list if all the items are texts or numbers, or else nested.
Cell list_cell(std::vector<Cell> items);
Cell object_cell(const std::vector<std::string>& keys, const std::vector<Cell>& values);

// Bytes become a string of base64.
std::string cell_json(const Cell& cell);

}  // namespace ablate
