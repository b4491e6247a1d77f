#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "ablate/data/readers/text_stream.h"

namespace ablate {

// Lines end at any kind of break, and come without it and without the byte-order mark of a file that was joined on.

void for_each_line(TextStream& stream, const std::function<void(std::string_view text, int64_t line)>& visit);

// Enough of those in the stream's present piece to tell the file's form.
std::vector<std::string_view> first_lines(const TextStream& stream);

// What stands between spaces and tabs.
std::vector<std::string_view> split_at_blanks(std::string_view line);

}  // namespace ablate
