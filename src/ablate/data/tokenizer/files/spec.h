#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace ablate {

// A value in one of a tokenizer's JSON files. Reading it as the wrong type throws an InputError that names the file
// and the key. A missing key reads as null.
class Spec {
 public:
  static Spec parse(std::string_view text, const std::string& file);

  Spec operator[](std::string_view key) const;
  bool has(std::string_view key) const;  // also if it is null
  Spec at(size_t index) const;
  size_t size() const;              // of a list; null is an empty one
  std::vector<Spec> items() const;  // likewise
  void for_each_member(const std::function<void(const std::string& key, const Spec& value)>& visit) const;

  bool is_null() const;
  bool is_text() const;
  bool is_number() const;
  bool is_list() const;
  bool is_object() const;
  bool operator==(const Spec& other) const;

  const std::string& text() const;
  std::string text_or(std::string_view fallback) const;
  bool flag() const;
  bool flag_or(bool fallback) const;
  double number() const;
  int32_t id() const;  // a whole number that is small enough to index a table

  [[noreturn]] void refuse(std::string_view problem) const;
  // For a text that names something which we do not implement.
  [[noreturn]] void unsupported() const;

 private:
  struct Document;
  Spec(std::shared_ptr<const Document> document, const nlohmann::json* value, std::string missing_key = {})
      : document_(std::move(document)), value_(value), missing_key_(std::move(missing_key)) {}

  std::shared_ptr<const Document> document_;
  const nlohmann::json* value_;  // for a missing key, its parent
  std::string missing_key_;
};

// `text` as a JSON string.
std::string json_string(std::string_view text);

}  // namespace ablate
