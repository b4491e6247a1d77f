#pragma once

#include "ablate/base/json.h"

namespace ablate {

// NaN for null.
double number_in(const Json& value);
double number_in(const Json& row, const std::string& key);
bool is_significant(const Json& row, const Json& record);

enum class TextForm : uint8_t { kPlain, kColor, kMarkdown };

// Each takes one record of run_knockout, or of average_seeds, and ends with a line break.

// What was done, to which data, and how to read the numbers. The first is one line of plain text.
std::string describe_knockout(const Json& record);
std::string knockout_caption(const Json& record, TextForm form);
// Heat maps and tables. `brief` leaves out the table where there is a heat map.
std::string knockout_figures(const Json& record, TextForm form, bool brief = false);
std::string knockout_csv(const Json& record);

}  // namespace ablate
