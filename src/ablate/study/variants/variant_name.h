#pragma once

#include <string>
#include <string_view>

namespace ablate {

// A folder name for a variant: its own when that is ordinary, or else a readable part and a hash of the whole.
std::string folder_name(std::string_view variant_name);

// The same for names that differ only in letter case or in Unicode form, which some file systems do not tell apart.
std::string fold_variant_name(std::string_view name);

}  // namespace ablate
