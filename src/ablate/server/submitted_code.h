#pragma once

#include "ablate/study/config/study_file.h"

namespace ablate::server {

// However deep they lie, as the paths of a mixture do.
std::vector<std::string> texts_in(const Json& value);

// Throws InputError if the study, or an earlier stage of it, names a Python file or a command. Its paths are relative
// to `folder`. This only answers sooner: the process that runs the study refuses them too.
void refuse_named_code(const StudyFile& study, const fs::path& folder);

}  // namespace ablate::server
