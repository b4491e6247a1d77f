#pragma once

#include "ablate/base/process.h"

namespace ablate {

// Below the prefix of an installation or a build: the folder that holds the Python package.
inline constexpr const char* kPythonPackageFolder = "lib/ablate/python";

inline fs::path python_package_folder() { return executable_path().parent_path().parent_path() / kPythonPackageFolder; }

}  // namespace ablate
