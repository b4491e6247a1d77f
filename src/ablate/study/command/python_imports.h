#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ablate {

// The modules that Python source may import, such as "a.b" or "..c". `from a import b` gives "a" and "a.b". It errs on
// the side of too many, since only those that turn out to be files matter.
std::vector<std::string> python_imports(std::string_view source);

}  // namespace ablate
