#pragma once

#include "ablate/base/error.h"

// A study may name Python files and commands, unless it came from someone who must not run code here.
namespace ablate {

// `serve` sets it for the studies that are submitted to it, unless it was started with --allow-code.
inline constexpr const char* kNoCodeVariable = "ABLATE_NO_CODE";

// Throws the InputError for a key that names code.
[[noreturn]] void refuse_user_code(const Location& where, std::string_view key);
// The same, if that variable is set. Call it before a study's Python or command is read or run.
void require_user_code(const Location& where, std::string_view key);

}  // namespace ablate
