#include "ablate/io/env_file.h"

#include <algorithm>
#include <array>
#include <utility>

#include "ablate/base/error.h"
#include "ablate/io/encoding.h"

namespace ablate {
namespace {

constexpr std::string_view kNameCharacters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789";
// Beside the plain ones: the no-break space, the zero-width space and the byte-order mark, which pasting leaves.
constexpr std::array<std::string_view, 5> kSpaces = {" ", "\t", "\u00a0", "\u200b", "\ufeff"};
constexpr std::array<std::string_view, 5> kCurlyQuotes = {"\u2018", "\u2019", "\u201c", "\u201d", "\u201e"};
// Values may repeat other values, so a small file could otherwise fill the memory.
constexpr size_t kMostExpandedBytes = 4 * kLargestEnvFile;

std::string text_of(std::string_view bytes, const std::string& file) {
  std::string text = decode_typed_file(bytes, file);
  if (const size_t nul = text.find('\0'); nul != std::string::npos) {
    reject_at({file, 1 + std::ranges::count(text.substr(0, nul), '\n')},
              "this line is not text in the encoding of those before it; type it again, and save the file as UTF-8");
  }
  if (text.ends_with('\x1a')) text.pop_back();  // DOS's end of file
  return text;
}

class Parser {
 public:
  Parser(std::string_view text, std::string file) : rest_(text), file_(std::move(file)) {}

  std::map<std::string, EnvEntry> entries() {
    while (!rest_.empty()) {
      skip_spaces();
      if (!at_line_end()) read_entry();
      advance(std::min(rest_.find('\n'), rest_.size() - 1) + 1);
    }
    return entries_;
  }

  // After entries(): the text of the last value of that key, as it stands in the file.
  std::optional<std::string_view> written(const std::string& key) const {
    const auto found = written_.find(key);
    return found == written_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  std::string_view advance(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    line_ += std::ranges::count(taken, '\n');
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool take(std::string_view text) { return rest_.starts_with(text) && !advance(text.size()).empty(); }
  bool at_line_end() const { return rest_.empty() || rest_.front() == '\n' || rest_.front() == '#'; }
  std::string take_name() { return std::string(advance(rest_.find_first_not_of(kNameCharacters))); }

  std::string_view skip_spaces() {
    const std::string_view start = rest_;
    while (std::ranges::any_of(kSpaces, [&](std::string_view space) { return take(space); })) {
    }
    return start.substr(0, start.size() - rest_.size());
  }

  // Other tools' keys may hold dots and dashes.
  std::string take_key() {
    std::string key = take_name();
    while (!key.empty() && (rest_.starts_with('.') || rest_.starts_with('-'))) {
      key += advance(1);
      key += take_name();
    }
    skip_spaces();
    return key;
  }

  void read_entry() {
    std::string key = take_key();
    const bool is_exported = key == "export" && !rest_.starts_with('=');
    if (is_exported) key = take_key();
    if (is_exported && at_line_end()) return;
    if (key.empty() || !take("=")) {
      reject_at({file_, line_}, "this line is not KEY=VALUE; write it so, or start it with # to make it a comment");
    }
    entry_ = {.line = line_};
    const std::string_view start = rest_;
    const bool after_space = !skip_spaces().empty();
    if (std::ranges::any_of(kCurlyQuotes, [&](std::string_view quote) { return rest_.starts_with(quote); })) {
      entry_.fault = "starts with a curly quote; type a plain \" or none";
    }
    if (rest_.starts_with('"') || rest_.starts_with('\'')) {
      read_quoted();
    } else if (!after_space || !at_line_end()) {
      read_bare();
    }
    const std::string_view written = start.substr(0, start.size() - rest_.size());
    written_[key] = written.substr(0, written.find_last_not_of(" \t") + 1);
    entries_[key] = std::move(entry_);
  }

  // Up to the line's end or " #", with the spaces and quotes inside it.
  void read_bare() {
    while (!rest_.empty() && rest_.front() != '\n') {
      if (!take("\\ ")) {
        read_character();
      } else {
        entry_.value += ' ';
      }
      const std::string_view spaces = skip_spaces();
      if (!spaces.empty() && at_line_end()) return;
      entry_.value += spaces;
    }
  }

  void read_quoted() {
    const std::string quote(advance(1));
    while (!take(quote)) {
      if (rest_.empty()) reject_at({file_, entry_.line}, "the quote that opens this value is never closed; close it");
      const bool escapes = rest_.size() > 1 && rest_[0] == '\\' && std::string_view("\"\\$`").find(rest_[1]) != kNone;
      if (quote == "\"" && !escapes) {
        read_character();
      } else {
        entry_.value += advance(quote == "\"" ? 2 : 1).back();
      }
    }
    skip_spaces();
    if (at_line_end()) return;
    // An unclosed quote ends at another value's, and has swallowed the keys between them.
    if (line_ > entry_.line) reject_at({file_, entry_.line}, "the quote that opens this value is not closed; close it");
    entry_.fault = "goes on after its closing quote; put all of it inside one pair of quotes";
  }

  void read_character() {
    if (rest_.starts_with("$(") || rest_.starts_with('`')) {
      entry_.fault = "holds a command, which is never run; write its result, or export the key from your shell";
    }
    const bool is_name_next = rest_.size() > 1 && kNameCharacters.find(rest_[1]) < kNameCharacters.find('0');
    if (take("${")) {
      read_braces();
    } else if (is_name_next && take("$")) {
      insert(take_name(), std::nullopt);
    } else {
      entry_.value += advance(1);
    }
  }

  void read_braces() {
    const std::string name = take_name();
    std::optional<std::string> fallback;
    if (take(":-")) fallback = advance(rest_.find_first_of("}$\"\n"));
    if (take("}")) return insert(name, fallback);
    entry_.fault = "has a ${ that is neither ${NAME} nor ${NAME:-DEFAULT}; mend it, or put the value in single quotes";
  }

  // Here too, the environment beats the file.
  void insert(const std::string& name, const std::optional<std::string>& fallback) {
    std::optional<std::string> value = environment(name.c_str());
    if (const auto earlier = entries_.find(name); !value && earlier != entries_.end()) {
      if (!earlier->second.fault.empty()) entry_.fault = strf("uses line {}, which is faulty", earlier->second.line);
      value = earlier->second.value;
    }
    if (fallback && value.value_or("").empty()) value = fallback;
    if (!value) {
      entry_.fault = "has a $NAME that neither the environment nor an earlier line sets; set it, or use single quotes";
      return;
    }
    expanded_ += value->size();
    if (expanded_ > kMostExpandedBytes) {
      reject_at({file_, line_}, "the values grow past {} as $NAME is replaced; shorten them",
                human_bytes(kMostExpandedBytes));
    }
    entry_.value += *value;
  }

  static constexpr size_t kNone = std::string_view::npos;

  std::string_view rest_;
  std::string file_;
  int64_t line_ = 1;
  size_t expanded_ = 0;
  EnvEntry entry_;
  std::map<std::string, EnvEntry> entries_;
  std::map<std::string, std::string_view> written_;
};

std::string in_quotes(const std::string& value) {
  if (value.find_first_not_of(std::string(kNameCharacters) + "-./:@+,") == std::string::npos) return value;
  std::string text = "\"";
  for (const char c : value)
    text += std::string_view("\"\\$`").find(c) == std::string_view::npos ? strf("{}", c) : strf("\\{}", c);
  return text + "\"";
}

}  // namespace

std::map<std::string, EnvEntry> parse_env_file(std::string_view bytes, const std::string& file) {
  if (bytes.size() > kLargestEnvFile) {
    reject("{}: settings may take {} at most; is this the right file?", file, human_bytes(kLargestEnvFile));
  }
  return Parser(text_of(bytes, file), file).entries();
}

std::string with_env_value(std::string_view bytes, const std::string& file, const std::string& key,
                           const std::string& value) {
  std::string text = text_of(bytes, file);
  Parser parser(text, file);
  const std::map<std::string, EnvEntry> entries = parser.entries();
  if (const std::optional<std::string_view> old = parser.written(key)) {
    if (entries.at(key).value == value && entries.at(key).fault.empty()) return std::string(bytes);
    const auto start = static_cast<size_t>(old->data() - text.data());
    const bool touches_comment = text[start + old->size()] == '#';
    text.replace(start, old->size(), in_quotes(value) + (touches_comment ? " " : ""));
  } else {
    text += strf("{}{}={}\n", text.empty() || text.ends_with('\n') ? "" : "\n", key, in_quotes(value));
  }
  return bytes.find('\r') == std::string_view::npos ? text : join(split(text, '\n'), "\r\n");
}

}  // namespace ablate
