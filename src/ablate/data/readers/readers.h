#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ablate/data/table.h"

namespace ablate {

// Each reader fills a table whose `source` is set.

// `usual` is the separator that the file's extension promises, or kNoSeparator.
void read_delimited(std::string_view text, char usual, const TableOptions& options, Table& table);
void read_json_lines(std::string_view text, Table& table);

// The items of a cell that spells a flat list as JSON or Python does.
std::optional<std::vector<std::string>> parse_list(std::string_view text);

// Without the spaces around it, and with accents joined to their letters.
std::string compose_name(std::string_view name);
// What is left of a name when letter case, Unicode form and the spaces around it do not count.
std::string fold_name(std::string_view name);
// Nor the spaces, hyphens and underscores inside it.
std::string fold_column_name(std::string_view name);

}  // namespace ablate
