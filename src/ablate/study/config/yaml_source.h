#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ablate/base/error.h"

namespace ablate {

// The text of a YAML document as UTF-8 with plain line breaks, and advice on what is wrong with it.
class YamlSource {
 public:
  // Refuses what the parser would misread or explain badly: control characters, tabs as indentation.
  YamlSource(std::string_view bytes, Location start);

  const std::string& text() const { return text_; }
  Location at(int64_t line_index) const;

  [[noreturn]] void reject_syntax(int64_t line_index, std::string_view parser_message) const;

 private:
  void check_line(int64_t index, bool is_json) const;

  Location start_;
  std::string text_;
  std::vector<std::string> lines_;
};

// Advice for text such as "layers:2" or "layers=2" that was meant as a key and a value; empty for other text.
std::string missing_colon_advice(std::string_view text);

}  // namespace ablate
