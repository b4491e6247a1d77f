#include "ablate/study/config/yaml_source.h"

#include <utf8proc.h>

#include <algorithm>

#include "ablate/io/encoding.h"

namespace ablate {
namespace {

constexpr size_t kLargestFile = 1'000'000;
constexpr std::string_view kKeyCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";

}  // namespace

YamlSource::YamlSource(std::string_view bytes, Location start) : start_(std::move(start)) {
  if (bytes.size() > kLargestFile) {
    reject("{}: {} is too large for a study file; is this the data? Name it under data.train in a YAML file",
           start_.file, human_bytes(static_cast<double>(bytes.size())));
  }
  text_ = decode_typed_file(bytes, start_.file);
  // yaml-cpp overlooks a quote that is never closed when the text ends in a line break.
  text_.resize(text_.find_last_not_of(" \t\n") + 1);
  lines_ = split(text_, '\n');
  const bool is_json = trim(text_).starts_with('{');
  for (int64_t index = 0; index < std::ssize(lines_); ++index) check_line(index, is_json);
}

Location YamlSource::at(int64_t line_index) const {
  if (start_.line == 0) return start_;
  return {start_.file, start_.line + std::clamp<int64_t>(line_index, 0, std::ssize(lines_) - 1)};
}

void YamlSource::check_line(int64_t index, bool is_json) const {
  const std::string& line = lines_[index];
  const std::string_view content = trim(line);
  if (content.starts_with("```")) reject_at(at(index), "this line is a Markdown code fence, not YAML; remove it");
  const bool counts = !content.empty() && !content.starts_with('#');
  bool in_indentation = counts;
  for (int64_t offset = 0; offset < std::ssize(line);) {
    utf8proc_int32_t code = 0;
    const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(line.data());
    const auto length = utf8proc_iterate(bytes + offset, std::ssize(line) - offset, &code);
    if (code != '\t' && utf8proc_category(code) == UTF8PROC_CATEGORY_CC) {
      reject_at(at(index), "this line holds the control character U+{:04X}; a study is plain text, saved as UTF-8",
                code);
    }
    if (in_indentation && code == '\t' && !is_json)
      reject_at(at(index), "YAML cannot be indented with tabs; use spaces");
    const bool is_odd_space = code != ' ' && utf8proc_category(code) == UTF8PROC_CATEGORY_ZS;
    if (is_odd_space && (in_indentation || (counts && line[offset - 1] == ':'))) {
      reject_at(at(index), "U+{:04X} looks like a space, but YAML reads it as a letter; type a plain space", code);
    }
    in_indentation = in_indentation && (code == ' ' || code == '\t');
    offset += length;
  }
}

void YamlSource::reject_syntax(int64_t line_index, std::string_view parser_message) const {
  line_index = std::clamp<int64_t>(line_index, 0, std::ssize(lines_) - 1);
  const auto says = [&](std::string_view words) { return parser_message.find(words) != std::string_view::npos; };
  // The parser notices an open bracket or quote only later, so look back for the line that left it open.
  const auto last_line_with = [&](const auto& is_unbalanced) {
    for (int64_t index = line_index; index >= 0; --index) {
      if (is_unbalanced(lines_[index].substr(0, lines_[index].find(" #")))) return at(index);
    }
    return at(line_index);
  };
  if (says("anchor") || says("alias")) {
    reject_at(at(line_index),
              "YAML reads a value that starts with * or & as an alias or an anchor, and this one is not valid; quote "
              "it, as in \"*.ffn\", or define the anchor above");
  }
  if (says("flow")) {
    const auto opens = [](const std::string& line) {
      return std::ranges::count(line, '[') != std::ranges::count(line, ']') ||
             std::ranges::count(line, '{') != std::ranges::count(line, '}');
    };
    reject_at(last_line_with(opens), "not valid YAML: {}; close each [ and {{, and put commas between the items",
              parser_message);
  }
  if (says("EOF in scalar")) {
    const auto opens = [](const std::string& line) {
      return std::ranges::count(line, '"') % 2 == 1 || std::ranges::count(line, '\'') % 2 == 1;
    };
    reject_at(last_line_with(opens), "not valid YAML: a quote is never closed");
  }
  if (says("escape") || says("hex")) {
    reject_at(at(line_index), "not valid YAML: {}; put text with backslashes in single quotes", parser_message);
  }
  // A key with no colon, or no space after it, runs on into the next line, which then takes the blame.
  for (int64_t index = line_index; index >= std::max<int64_t>(0, line_index - 1); --index) {
    const std::string advice = missing_colon_advice(trim(lines_[index]));
    if (!advice.empty()) reject_at(at(index), "not valid YAML; {}", advice);
    const std::string_view word = trim(lines_[index]);
    if (word.find_first_not_of(".-") == 0 && word.find_first_not_of(kKeyCharacters) == std::string_view::npos) {
      reject_at(at(index), "not valid YAML; '{}' needs a colon and a value", word);
    }
  }
  reject_at(at(line_index),
            "not valid YAML: {}; check the indentation, and quote a value that holds ': ' or starts with a symbol",
            parser_message);
}

std::string missing_colon_advice(std::string_view text) {
  const size_t end = text.find_first_not_of(kKeyCharacters);
  if (end == 0 || end == std::string_view::npos || end + 1 == text.size()) return "";
  const bool is_tight_colon = text[end] == ':' && text[end + 1] != ' ' && text[end + 1] != '\t';
  const std::string_view rest = trim(text.substr(end));
  if (!is_tight_colon && !rest.starts_with('=')) return "";
  const std::string_view value = trim(rest.substr(1));
  return strf("a key needs a colon and a space: write '{}: {}'", text.substr(0, end), value.substr(0, value.find(' ')));
}

}  // namespace ablate
