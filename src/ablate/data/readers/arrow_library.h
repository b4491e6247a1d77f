#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ablate/data/table.h"

namespace ablate {

// What ablate asks of libablate_arrow.so. Arrow needs a hundred other libraries, so only a command that reads such a
// file loads it.
struct ArrowRequest {
  std::string path;
  // Called once, first. `metadata` is what the `datasets` library left in the schema, or empty.
  std::function<void(std::string format, std::vector<std::string> columns, const std::string& metadata)> start;
  std::function<void(std::vector<Cell> row)> add;
  std::string error;  // Arrow's, if it stopped before the end
};

extern "C" __attribute__((visibility("default"))) void ablate_read_arrow(ArrowRequest* request);

}  // namespace ablate
