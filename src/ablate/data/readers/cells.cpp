#include "ablate/data/readers/cells.h"

#include <openssl/evp.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace ablate {
namespace {

template <class Float>
Cell shortest_number(Float value) {
  std::array<char, 32> digits{};
  char* const end = std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr;
  return {.kind = Cell::Kind::kText, .text = {digits.data(), end}, .literal = std::isfinite(value)};
}

std::string json_text(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string json = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') {
      json += {'\\', c};
    } else if (c == '\n') {
      json += "\\n";
    } else if (const auto code = static_cast<uint8_t>(c); code < ' ') {
      json += {'\\', 'u', '0', '0', kDigits[code / 16], kDigits[code % 16]};
    } else {
      json += c;
    }
  }
  return json + '"';
}

std::string base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<uint8_t*>(text.data()), reinterpret_cast<const uint8_t*>(bytes.data()),
                              static_cast<int>(bytes.size())));
  return text;
}

template <class Item>
std::string joined(char opening, size_t count, const Item& item, char closing) {
  std::string json(1, opening);
  for (size_t i = 0; i < count; ++i) json.append(i > 0 ? "," : "").append(item(i));
  return json + closing;
}

}  // namespace

Cell literal_cell(std::string text) { return {.kind = Cell::Kind::kText, .text = std::move(text), .literal = true}; }

Cell number_cell(float value) { return shortest_number(value); }

Cell number_cell(double value) { return shortest_number(value); }

Cell binary_cell(std::string_view bytes) {
  const auto* data = reinterpret_cast<const utf8proc_uint8_t*>(bytes.data());
  for (utf8proc_ssize_t at = 0; at < std::ssize(bytes);) {
    utf8proc_int32_t point = 0;
    at += utf8proc_iterate(data + at, std::ssize(bytes) - at, &point);
    if (point <= 0) return {Cell::Kind::kBytes, std::string(bytes)};
  }
  return {Cell::Kind::kText, std::string(bytes)};
}

Cell list_cell(std::vector<Cell> items) {
  if (std::ranges::count(items, Cell::Kind::kText, &Cell::kind) < std::ssize(items)) {
    return {Cell::Kind::kNested, joined('[', items.size(), [&](size_t i) { return cell_json(items[i]); }, ']')};
  }
  Cell list{.kind = Cell::Kind::kList, .literal = std::ranges::all_of(items, &Cell::literal)};
  list.items.reserve(items.size());
  for (Cell& item : items) list.items.push_back(std::move(item.text));
  return list;
}

Cell object_cell(const std::vector<std::string>& keys, const std::vector<Cell>& values) {
  const auto member = [&](size_t i) { return json_text(keys[i]) + ':' + cell_json(values[i]); };
  return {Cell::Kind::kNested, joined('{', keys.size(), member, '}')};
}

std::string cell_json(const Cell& cell) {
  const auto value = [&](const std::string& text) { return cell.literal ? text : json_text(text); };
  switch (cell.kind) {
    case Cell::Kind::kText: return value(cell.text);
    case Cell::Kind::kList: return joined('[', cell.items.size(), [&](size_t i) { return value(cell.items[i]); }, ']');
    case Cell::Kind::kNested: return cell.text;
    case Cell::Kind::kBytes: return '"' + base64(cell.text) + '"';
    default: return "null";
  }
}

}  // namespace ablate
