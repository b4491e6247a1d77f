#include "ablate/base/json.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "ablate/base/json_brackets.h"

namespace ablate {
namespace {

// Copying or printing a value recurses, so deep nesting would overflow the stack.
void check_nesting(std::string_view text, const std::string& source) {
  constexpr int kDeepest = 200;
  if (find_bracket(text, [](int64_t depth) { return depth > kDeepest; }) == std::string_view::npos) return;
  reject("{}: JSON nests deeper than {} levels", source, kDeepest);
}

}  // namespace

Json parse_json(std::string_view text, const std::string& source) {
  check_nesting(text, source);
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {
    const auto line = 1 + std::ranges::count(text.substr(0, error.byte), '\n');
    const std::string_view what = error.what();
    reject_at({source, line}, "not valid JSON: {}", what.substr(what.find(": ") + 2));
  } catch (const Json::exception& error) {
    reject("{}: not valid JSON: {}", source, error.what());
  }
}

Json parse_record(std::string_view text, const std::string& source, int newest) {
  Json record = parse_json(text, source);
  if (!record.is_object() || !record["format"].is_number_integer()) {
    reject("{}: this file has no format number, so ablate did not write it; move it away", source);
  }
  if (record["format"] > newest) {
    throw NewerFormat(strf("{}: format {} is newer than this ablate reads ({}); upgrade ablate", source,
                           record["format"].dump(), newest));
  }
  return record;
}

std::string pretty_json(const Json& value) { return value.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

std::string compact_json(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

}  // namespace ablate
