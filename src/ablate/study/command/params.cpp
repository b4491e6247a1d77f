#include "ablate/study/command/params.h"

#include <map>
#include <nlohmann/json.hpp>

namespace ablate {
namespace {

std::vector<std::string> names_below_params(const std::string& key) {
  std::vector<std::string> names = split(key, '.');
  names.erase(names.begin());
  return names;
}

void list_param_keys(const Json& value, const std::string& key, std::vector<std::string>& keys) {
  for (const auto& [name, item] : value.items()) {
    if (item.is_object() && !item.empty()) {
      list_param_keys(item, key + "." + name, keys);
    } else {
      keys.push_back(key + "." + name);
    }
  }
}

}  // namespace

const Json* find_param(const Json& params, const std::string& key) {
  const Json* value = &params;
  for (const std::string& name : names_below_params(key)) {
    if (!value->contains(name)) return nullptr;
    value = &value->at(name);
  }
  return value;
}

void set_param(Json& params, const std::string& key, const Json& value) {
  Json* place = &params;
  for (const std::string& name : names_below_params(key)) {
    if (!place->is_object()) *place = Json::object();
    place = &(*place)[name];
  }
  *place = value;
}

std::vector<std::string> param_keys(const Json& params) {
  std::vector<std::string> keys;
  list_param_keys(params, "params", keys);
  return keys;
}

std::string canonical_params(const Json& params) {
  if (!params.is_structured()) return compact_json(params);
  std::map<std::string, std::string> entries;
  for (const auto& [name, item] : params.items()) entries[name] = canonical_params(item);
  std::string text = params.is_object() ? "{" : "[";
  for (const auto& [name, item] : entries) text += strf("{}:{},", compact_json(name), item);
  return text + (params.is_object() ? "}" : "]");
}

}  // namespace ablate
