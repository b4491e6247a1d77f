#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ablate/base/files.h"

namespace ablate {

// The file as UTF-8 without a byte-order mark. `encoding` is a name that iconv knows, or auto. A guess adds a note.
std::string read_text_file(const fs::path& path, const std::string& encoding, std::vector<std::string>& notes);

// Whether the text has line breaks and all of them are CRLF.
bool has_only_crlf(std::string_view text);
std::string crlf_to_lf(std::string_view text);

}  // namespace ablate
