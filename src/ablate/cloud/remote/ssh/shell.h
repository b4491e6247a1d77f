#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace ablate::cloud {

using Words = std::vector<std::string>;
using Variables = std::map<std::string, std::string>;

Words operator+(Words first, const Words& second);

// Whether it is not empty, and holds only ASCII letters, digits and `others`.
bool is_made_of(std::string_view text, std::string_view others);

// Quoted so that a POSIX shell reads back exactly these words.
std::string shell_line(const Words& words);

// The command that runs a Bash script, which finds `arguments` as $1, $2 and so on. Users' text belongs there.
Words bash(std::string_view script, const Words& arguments = {});

// A script that exports the variables. Throws InputError for a name that no shell takes.
std::string shell_exports(const Variables& variables);

// The names that `find -print0` wrote.
Words null_separated(std::string_view bytes);

}  // namespace ablate::cloud
