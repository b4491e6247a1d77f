#include "ablate/study/config/typed_value.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <regex>

#include "ablate/base/log.h"

namespace ablate {
namespace {

// Of YAML 1.1 or of Python. As text they are all true there, which would quietly run another experiment.
void warn_of_lookalike(const YamlNode& node) {
  const std::string word = lowercase(node.text);
  const char* meant = word == "yes" || word == "on"   ? "true"
                      : word == "no" || word == "off" ? "false"
                      : node.text == "None"           ? "null"
                                                      : nullptr;
  if (meant == nullptr) return;
  log_warning("{0}: {1} is passed on as the text \"{1}\"; write {2}, or put it in quotes if text is meant",
              node.where.str(), node.text, meant);
}

Json typed_scalar(const YamlNode& node) {
  constexpr size_t kLongestNumber = 400;
  static const std::regex kInteger(R"([-+]?(0|[1-9]\d*(_\d+)*))");
  static const std::regex kReal(R"([-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?|[-+]?\.(inf|Inf|INF|nan|NaN|NAN))");
  const std::string& text = node.text;
  if (node.quoted || text.size() > kLongestNumber) return text;
  if (text == "true" || text == "True" || text == "TRUE") return true;
  if (text == "false" || text == "False" || text == "FALSE") return false;
  const bool is_integer = std::regex_match(text, kInteger);
  if (!is_integer && !std::regex_match(text, kReal)) {
    warn_of_lookalike(node);
    return text;
  }
  std::string digits = text.substr(text.starts_with('+') ? 1 : 0);
  std::erase(digits, '_');
  Json number = is_integer ? or_null(parse_integer(digits)) : or_null(parse_number(digits));
  if (number.is_null())
    reject_at(node.where, "JSON cannot hold the number {}; put it in quotes to pass it as text", text);
  return number;
}

}  // namespace

Json typed_value(const YamlNode& node) {
  if (node.kind == YamlNode::Kind::kNull) return nullptr;
  if (node.kind == YamlNode::Kind::kText) return typed_scalar(node);
  Json value = node.is_mapping() ? Json::object() : Json::array();
  for (const YamlNode& child : node.children) {
    if (node.is_mapping()) {
      value[child.key] = typed_value(child);
    } else {
      value.push_back(typed_value(child));
    }
  }
  return value;
}

}  // namespace ablate
