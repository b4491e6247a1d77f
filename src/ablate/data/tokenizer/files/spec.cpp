#include "ablate/data/tokenizer/files/spec.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>

#include "ablate/base/error.h"

namespace ablate {
namespace {

// Found by search, since only errors need it and a vocabulary has many values.
std::optional<std::string> path_to(const nlohmann::json* target, const nlohmann::json& from) {
  if (&from == target) return "";
  if (!from.is_structured()) return std::nullopt;
  for (const auto& item : from.items()) {
    if (const auto rest = path_to(target, item.value())) return "." + item.key() + *rest;
  }
  return std::nullopt;
}

// Reading a tokenizer recurses, so deep nesting would overflow the stack.
bool nests_within(const nlohmann::json& value, int levels) {
  if (!value.is_structured()) return true;
  return levels > 0 && std::ranges::all_of(value, [&](const auto& item) { return nests_within(item, levels - 1); });
}

}  // namespace

// Not the ordered Json type, which takes quadratic time over a vocabulary.
struct Spec::Document {
  std::string file;
  nlohmann::json root;
};

Spec Spec::parse(std::string_view text, const std::string& file) {
  constexpr int kDeepest = 64;
  const auto document = std::make_shared<Document>();
  document->file = file;
  try {
    document->root = nlohmann::json::parse(text);
  } catch (const nlohmann::json::parse_error& error) {
    const auto line = 1 + std::ranges::count(text.substr(0, error.byte), '\n');
    reject_at({file, line}, "not valid JSON near byte {}; download or save the tokenizer again", error.byte);
  } catch (const nlohmann::json::exception& error) {
    reject("{}: not valid JSON: {}", file, error.what());
  }
  if (!nests_within(document->root, kDeepest)) reject("{}: JSON nests deeper than {} levels", file, kDeepest);
  if (!document->root.is_object()) reject("{}: expected a JSON object; download or save the tokenizer again", file);
  return {document, &document->root};
}

Spec Spec::operator[](std::string_view key) const {
  if (!is_object()) refuse("expected an object");
  const auto found = value_->find(key);
  return found == value_->end() ? Spec(document_, value_, std::string(key)) : Spec(document_, &*found);
}

bool Spec::has(std::string_view key) const { return is_object() && value_->contains(key); }

Spec Spec::at(size_t index) const {
  if (index >= size()) refuse(strf("expected a list of at least {}", index + 1));
  return {document_, &(*value_)[index]};
}

size_t Spec::size() const {
  if (is_null()) return 0;
  if (!is_list()) refuse("expected a list");
  return value_->size();
}

std::vector<Spec> Spec::items() const {
  std::vector<Spec> result;
  result.reserve(size());
  for (size_t i = 0; i < size(); ++i) result.push_back(at(i));
  return result;
}

void Spec::for_each_member(const std::function<void(const std::string&, const Spec&)>& visit) const {
  if (!is_object()) refuse("expected an object");
  for (const auto& item : value_->items()) visit(item.key(), Spec(document_, &item.value()));
}

bool Spec::is_null() const { return !missing_key_.empty() || value_->is_null(); }
bool Spec::is_text() const { return !is_null() && value_->is_string(); }
bool Spec::is_number() const { return !is_null() && value_->is_number(); }
bool Spec::is_list() const { return !is_null() && value_->is_array(); }
bool Spec::is_object() const { return !is_null() && value_->is_object(); }

bool Spec::operator==(const Spec& other) const {
  return is_null() || other.is_null() ? is_null() == other.is_null() : *value_ == *other.value_;
}

const std::string& Spec::text() const {
  if (!is_text()) refuse("expected a string");
  return value_->get_ref<const std::string&>();
}

std::string Spec::text_or(std::string_view fallback) const { return is_null() ? std::string(fallback) : text(); }

bool Spec::flag() const {
  if (is_null() || !value_->is_boolean()) refuse("expected true or false");
  return value_->get<bool>();
}

bool Spec::flag_or(bool fallback) const { return is_null() ? fallback : flag(); }

double Spec::number() const {
  if (!is_number()) refuse("expected a number");
  return value_->get<double>();
}

int32_t Spec::id() const {
  constexpr uint64_t kLimit = 1U << 24U;
  if (is_null() || !value_->is_number_unsigned() || value_->get<uint64_t>() >= kLimit) {
    refuse(strf("expected a whole number from 0 to {}", kLimit - 1));
  }
  return value_->get<int32_t>();
}

void Spec::refuse(std::string_view problem) const {
  std::string path = path_to(value_, document_->root).value_or("");
  if (!missing_key_.empty()) path += "." + missing_key_;
  reject("{}: {}{}", document_->file, path.empty() ? "" : path.substr(1) + ": ", problem);
}

void Spec::unsupported() const { refuse(strf("'{}' is not supported; choose a model with another tokenizer", text())); }

std::string json_string(std::string_view text) { return nlohmann::json(text).dump(); }

}  // namespace ablate
