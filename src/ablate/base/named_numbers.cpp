#include "ablate/base/named_numbers.h"

#include <nlohmann/json.hpp>

namespace ablate {

Field::Records named_numbers(std::string key, NamedNumbers& numbers, std::string type) {
  const auto set = [key = std::move(key), &numbers, type](const Json& value, const Location& where) {
    if (value.is_null() || value == "none") return numbers.clear();
    if (!value.is_object()) reject_at(where, "{} must be {}", key, type);
    for (const auto& [name, number] : value.items()) Field{key + "." + name, &numbers[name]}.assign(number, where);
  };
  return {.type = std::move(type),
          .schema = R"({"anyOf": [{"enum": ["none", null]},
                                  {"type": "object", "additionalProperties": {"type": ["number", "string"], "minimum": 0}}]})",
          .get = [&numbers] { return numbers.empty() ? Json("none") : Json(numbers); },
          .set = set,
          .takes_entries = true};
}

}  // namespace ablate
