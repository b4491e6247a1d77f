#include "ablate/base/error.h"

namespace ablate {

std::string Location::str() const { return line > 0 ? file + ":" + std::to_string(line) : file; }

}  // namespace ablate
