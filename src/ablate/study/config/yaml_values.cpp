#include "ablate/study/config/yaml_values.h"

#include <nlohmann/json.hpp>

#include "ablate/nn/blocks/config.h"
#include "ablate/study/config/study_keys.h"
#include "ablate/study/config/typed_value.h"

namespace ablate {
namespace {

using Kind = YamlNode::Kind;

bool takes_records(const std::string& key) {
  const StudyKeys keys;
  const Field* field = keys.run.find(key);
  return field != nullptr && std::holds_alternative<Field::Records>(field->member);
}

// Without quotes, YAML reads {seed} as a mapping.
bool is_bare_placeholder(const YamlNode& node) {
  return node.is_mapping() && node.children.size() == 1 && node.children.front().kind == Kind::kNull;
}

}  // namespace

Json value_of(const YamlNode& node, const std::string& key) {
  if (key == "command" && is_bare_placeholder(node)) return "{" + node.children.front().key + "}";
  if (key == "command" && node.kind == Kind::kNull)
    reject_at(node.where, "command has an empty value; list its words, with null or ~ in quotes");
  if (node.is_mapping()) {
    if (!takes_records(key))
      reject_at(node.where, "the list in {} holds a mapping; list plain values, and quote any that holds ': '", key);
    Json record = Json::object();
    for (const YamlNode& child : node.children)
      record[child.key] = is_block_argument(key + "." + child.key) ? typed_value(child) : value_of(child, key);
    return record;
  }
  if (node.kind == Kind::kNull) return nullptr;
  if (node.kind == Kind::kText) return node.text;
  Json list = Json::array();
  for (const YamlNode& item : node.children) list.push_back(value_of(item, key));
  return list;
}

KeySetting setting_of(const std::string& key, const YamlNode& node) {
  const bool is_free = top_key(key) == "params" || is_block_argument(key);
  return {key, std::make_shared<const Json>(is_free ? typed_value(node) : value_of(node, key)), node.where};
}

std::string label_of(const YamlNode& node) {
  if (node.kind == Kind::kNull || node.kind == Kind::kText) return node.kind == Kind::kNull ? "null" : node.text;
  std::vector<std::string> items;
  items.reserve(node.children.size());
  for (const YamlNode& item : node.children) items.push_back(label_of(item));
  return node.is_mapping() ? join(items, ":") : "[" + join(items, ",") + "]";
}

std::string value_text(const Json& value) {
  if (!value.is_structured()) return value.is_string() ? value.get<std::string>() : value.dump();
  std::vector<std::string> items;
  for (const auto& [key, item] : value.items())
    items.push_back((value.is_object() ? key + ": " : "") + value_text(item));
  return value.is_object() ? "{" + join(items) + "}" : "[" + join(items) + "]";
}

}  // namespace ablate
