#include "ablate/study/config/typed_value.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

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
  // Each setting of `across` reads the line again.
  thread_local std::set<std::string> said;
  if (meant == nullptr || !said.insert(node.where.str() + node.text).second) return;
  log_warning("{0}: {1} is passed on as the text \"{1}\"; write {2}, or put it in quotes if text is meant",
              node.where.str(), node.text, meant);
}

// As in 10_000, and not 2024_01_05.
bool is_in_thousands(const std::string& digits) {
  const std::vector<std::string> groups = split(digits, '_');
  return digits.find_first_not_of("0123456789_") == std::string::npos && !digits.starts_with('_') &&
         std::all_of(groups.begin() + 1, groups.end(), [](const std::string& group) { return group.size() == 3; });
}

// Digits after a leading zero are a code, such as 007, and YAML's versions disagree on their value.
bool is_written_as_number(std::string_view digits) {
  const auto is_digit = [&](size_t at) { return at < digits.size() && digits[at] >= '0' && digits[at] <= '9'; };
  return is_digit(digits.starts_with('.') ? 1 : 0) && !(digits.starts_with('0') && is_digit(1));
}

Json typed_scalar(const YamlNode& node) {
  const std::string& text = node.text;
  if (node.quoted) return text;
  if (text == "true" || text == "True" || text == "TRUE") return true;
  if (text == "false" || text == "False" || text == "FALSE") return false;
  const std::string sign = text.starts_with('-') ? "-" : "";
  std::string digits = lowercase(text.substr(text.starts_with('+') ? 1 : sign.size()));
  if (is_in_thousands(digits)) std::erase(digits, '_');
  if (is_written_as_number(digits)) {
    const bool is_whole = digits.find_first_not_of("0123456789") == std::string::npos;
    Json number = is_whole ? or_null(parse_integer(sign + digits)) : or_null(parse_number(sign + digits));
    if (!number.is_null()) return number;
    if (!is_whole) return text;
  } else if (digits != ".inf" && digits != ".nan") {
    warn_of_lookalike(node);
    return text;
  }
  reject_at(node.where, "JSON cannot hold the number {}; put it in quotes to pass it as text", text);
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
