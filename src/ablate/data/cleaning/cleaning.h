#pragma once

#include <string>
#include <vector>

#include "ablate/data/config.h"

namespace ablate {

// Applies data.clean: HTML, then the Unicode form, then white space, in whatever order the steps are listed.
// In a piece of a long text, white space that holds a line break becomes one line break, and the ends are kept.
void clean_text(std::string& text, const std::vector<Cleaning>& steps, bool long_text = false);

}  // namespace ablate
