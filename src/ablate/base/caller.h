#pragma once

#include <string>
#include <string_view>

// The Python package starts the program with its own process id in ABLATE_CALLER. The log is then a JSON object on each
// line, which a notebook can draw: {"log": TEXT}, {"bars": [{"label", "share", "detail"}]} or a fact.
namespace ablate {

// Takes up that variable, if it names our parent. We then also stop when the parent's thread ends.
void answer_to_caller();

// Writes {key: value} for such a caller, and otherwise nothing.
void tell_caller(const std::string& key, std::string_view value);

}  // namespace ablate
