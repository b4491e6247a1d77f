#pragma once

#include <string>
#include <string_view>

namespace ablate {

// Quoted so that a POSIX shell reads back exactly this text, as one word.
std::string shell_word(std::string_view text);

}  // namespace ablate
