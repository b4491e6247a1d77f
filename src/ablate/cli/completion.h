#pragma once

#include "ablate/cli/command.h"

namespace ablate {

// The script for bash, zsh or fish. It asks the program at each Tab, so it stays right after an upgrade.
std::string completion_script(const std::string& shell);

// `words` are the command line from the program's name to the word at the cursor, which may be empty. The answer is the
// line "files", or the line "words" and then a line for each candidate: the word, a tab and its description.
std::string complete(const CommandOutline& program, const std::vector<std::string>& words);

}  // namespace ablate
