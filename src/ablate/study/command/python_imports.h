#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ablate {

// The modules that Python source may import, such as "a.b" or "..c". `from a import b` gives "a" and "a.b". It errs on
// the side of too many, since only those that turn out to be files matter.
std::vector<std::string> python_imports(std::string_view source);

// Its string literals as they are written, but for those in triple quotes.
std::vector<std::string> python_strings(std::string_view source);

// The start of a text that could name a module: "a.b" of "a.b:Class", and "a." of "a.{name}".
std::string leading_module_name(std::string_view text);

}  // namespace ablate
