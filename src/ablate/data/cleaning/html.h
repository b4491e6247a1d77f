#pragma once

#include <string>
#include <string_view>

namespace ablate {

// The text without HTML's tags, comments, scripts and styles, and with its entities decoded. A tag that breaks the
// line becomes a line break. What only looks like markup, such as "a < b" or "<unk>", stays.
std::string text_of_html(std::string_view html);

}  // namespace ablate
