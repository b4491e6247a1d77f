#include "ablate/study/hyperparameters.h"

#include <nlohmann/json.hpp>

#include "ablate/report/format.h"

namespace ablate {

void add_hyperparameters(RunDescription& run, const Json& config) {
  for (const auto& [key, value] : config.items()) {
    auto& entry = run.hyperparameters.emplace_back(printable(key), false).second;
    if (value.is_boolean()) {
      entry = value.get<bool>();
    } else if (value.is_number()) {
      entry = value.get<double>();
    } else {
      entry = printable(value.is_string() ? value.get<std::string>() : compact_json(value));
    }
  }
}

}  // namespace ablate
