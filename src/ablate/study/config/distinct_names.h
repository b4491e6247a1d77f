#pragma once

#include <map>
#include <string>

#include "ablate/base/error.h"

namespace ablate {

// Refuses a name that is empty, or that would share a folder with an earlier one.
class DistinctNames {
 public:
  // A noun, such as "variant".
  explicit DistinctNames(std::string kind) : kind_(std::move(kind)) {}

  void add(const std::string& name, const Location& where);

 private:
  std::string kind_;
  std::map<std::string, std::pair<std::string, Location>> seen_;
};

}  // namespace ablate
