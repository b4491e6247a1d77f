#include "ablate/base/fields.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "ablate/base/written_numbers.h"

namespace ablate {
namespace {

template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

// Reads one value for one field, and words every refusal the same way.
class Reader {
 public:
  Reader(const Field& field, const Location& where) : field_(field), where_(where) {}

  std::string text(const Json& value) const {
    if (value.is_null()) reject_at(where_, "{} has no value; give {}, or remove the key", field_.key, field_.type());
    if (value.is_structured()) refuse(value.is_array() ? "a list" : "a mapping");
    return value.is_string() ? value.get<std::string>() : value.dump();
  }

  bool flag(const Json& value) const {
    const std::string word = lowercase(text(value));
    if (word == "true" || word == "yes" || word == "on") return true;
    if (word == "false" || word == "no" || word == "off") return false;
    refuse("'" + text(value) + "'");
  }

  double number(const Json& value) const {
    std::string digits(trim(text(value)));
    std::erase(digits, '_');
    const auto parsed = parse_number(field_.range.takes_suffix ? with_exponent(digits) : digits);
    if (!parsed) refuse("'" + text(value) + "'");
    if (*parsed < field_.range.min) {
      reject_at(where_, "{} is {}; it must be at least {}", field_.key, text(value), field_.range.min);
    }
    if (*parsed > field_.range.max) {
      reject_at(where_, "{} is {}; it must be at most {}", field_.key, text(value), field_.range.max);
    }
    return *parsed;
  }

  int64_t integer(const Json& value) const {
    const double parsed = number(value);
    if (parsed != std::floor(parsed) || std::abs(parsed) > 0x1p53) refuse("'" + text(value) + "'");
    return static_cast<int64_t>(parsed);
  }

  int option(const Json& value, const std::vector<std::string>& names) const {
    const std::string word = lowercase(trim(text(value)));
    const auto found = std::ranges::find(names, word);
    if (found == names.end()) reject_at(where_, "{} cannot be '{}'; {}", field_.key, text(value), suggest(word, names));
    return static_cast<int>(found - names.begin());
  }

  template <class Read>
  auto list(const Json& value, const Read& read) const {
    std::vector<decltype(read(value))> items;
    if (!value.is_array()) items.push_back(read(value));
    for (size_t i = 0; value.is_array() && i < value.size(); ++i) items.push_back(read(value[i]));
    return items;
  }

 private:
  [[noreturn]] void refuse(const std::string& found) const {
    reject_at(where_, "{} must be {}, not {}", field_.key, field_.type(), found);
  }

  const Field& field_;
  const Location& where_;
};

// Whether `key` is the known one with no section, or under another. Few names mean the same in any section:
// model.epsilon is not AdamW's, train.layers is not the depth, and model.adapter.dropout is not model.dropout.
bool is_misplaced(const std::string& key, const std::string& known) {
  constexpr auto kSameAnywhere =
      std::to_array<std::string_view>({"lr", "batch_size", "epochs", "optimizer", "weight_decay", "warmup", "precision",
                                       "shuffle", "dropout", "freeze", "max_length", "tokenizer", "vocabulary"});
  const auto name_in = [](const std::string& path) { return path.substr(path.find('.') + 1); };
  const std::string name = name_in(known);
  return key == name || (name_in(key) == name && std::ranges::count(kSameAnywhere, name) > 0);
}

std::string advice_on(const std::string& key, const std::vector<Field>& fields) {
  constexpr size_t kMostListed = 24;
  std::vector<std::string> known;
  std::vector<std::string> siblings;
  for (const Field& field : fields) {
    if (is_misplaced(key, field.key)) return strf("did you mean '{}'? ({})", field.key, field.doc);
    known.push_back(field.key);
    if (field.key.starts_with(key.substr(0, key.rfind('.') + 1))) siblings.push_back(field.key);
  }
  if (std::string advice = suggest(key, known); advice.ends_with('?')) return advice;
  return siblings.empty() || siblings.size() > kMostListed ? "`ablate keys` lists those that there are"
                                                           : suggest(key, siblings);
}

bool takes_several(const Field& field) {
  const auto* choice = std::get_if<Field::Choice>(&field.member);
  return choice != nullptr && choice->many;
}

Field without_layers(Field field) {
  field.by_layer = nullptr;
  return field;
}

void assign_by_layer(const Field& field, const Json& value, const Location& where) {
  const Json items = value.is_array() ? value : Json::array({value});
  if (items.empty()) reject_at(where, "{} is empty; give one value, or a list that repeats over the layers", field.key);
  const Field plain = without_layers(field);
  std::vector<std::string> entries;
  for (const Json& item : items) {
    plain.assign(takes_several(field) ? Json::array({item}) : item, where);
    entries.push_back(compact_json(takes_several(field) ? plain.value().front() : plain.value()));
  }
  plain.assign(takes_several(field) ? items : items.front(), where);
  entries = shortest_pattern(entries);
  field.by_layer->erase(field.key);
  if (entries.size() > 1) field.by_layer->emplace(field.key, entries);
}

// One value where the layers agree, so that its hash and stored form are those of a key that takes no list.
Json value_by_layer(const Field& field) {
  const auto list = field.by_layer->find(field.key);
  if (list != field.by_layer->end()) return Json::parse("[" + join(list->second) + "]");
  const Json value = without_layers(field).value();
  return takes_several(field) ? value.front() : value;
}

}  // namespace

std::vector<std::string> shortest_pattern(std::vector<std::string> entries) {
  for (size_t period = 1; period < entries.size(); ++period) {
    const auto shifted = entries.begin() + static_cast<int64_t>(period);
    if (entries.size() % period == 0 && std::equal(shifted, entries.end(), entries.begin())) entries.resize(period);
  }
  return entries;
}

Location KeyLocations::of(std::string key) const {
  while (!has(key)) {
    const size_t dot = key.rfind('.');
    if (dot == std::string::npos) return fallback_;
    key.resize(dot);
  }
  return locations_.at(key);
}

void Field::assign(const Json& value, const Location& where) const {
  if (by_layer != nullptr) {
    assign_by_layer(*this, value, where);
    return;
  }
  for (const Field& copy : copies) copy.assign(value, where);
  const Reader read(*this, where);
  const auto assign_choice = [&](const Choice& choice) {
    const auto option = [&](const Json& item) { return read.option(item, choice.names); };
    if (value.is_array() && value.empty() && choice.many && !choice.may_be_empty)
      reject_at(where, "{} is empty; give {}", key, type());
    choice.set(choice.many ? read.list(value, option) : std::vector{option(value)});
  };
  std::visit(
      Overloaded{
          [&](bool* to) { *to = read.flag(value); },
          [&](int64_t* to) { *to = read.integer(value); },
          [&](double* to) { *to = read.number(value); },
          [&](std::optional<double>* to) { *to = value == "auto" ? std::nullopt : std::optional(read.number(value)); },
          [&](std::vector<int64_t>* to) { *to = read.list(value, [&](const Json& x) { return read.integer(x); }); },
          [&](std::string* to) { *to = read.text(value); },
          [&](std::vector<std::string>* to) { *to = read.list(value, [&](const Json& x) { return read.text(x); }); },
          [&](std::vector<double>* to) { *to = read.list(value, [&](const Json& x) { return read.number(x); }); },
          assign_choice,
          [&](const Records& records) { records.set(value, where); },
      },
      member);
}

Json Field::value() const {
  if (by_layer != nullptr) return value_by_layer(*this);
  const auto names = [](const Choice& choice) {
    Json chosen = Json::array();
    for (const int index : choice.get()) chosen.push_back(choice.names.at(index));
    return choice.many ? chosen : chosen.front();
  };
  const auto optional = [](std::optional<double>* from) { return *from ? Json(**from) : Json("auto"); };
  const auto records = [](const Records& from) { return from.get(); };
  return std::visit(Overloaded{[](const auto* from) { return Json(*from); }, optional, names, records}, member);
}

std::string Field::type() const {
  return std::visit(
      Overloaded{
          [](bool*) -> std::string { return "true or false"; },
          [](int64_t*) -> std::string { return "a whole number"; },
          [&](double*) -> std::string {
            return range.takes_suffix ? "a number, such as 2e7, 20M or 1.5B" : "a number";
          },
          [](std::optional<double>*) -> std::string { return "a number or auto"; },
          [](std::vector<int64_t>*) -> std::string { return "a list of whole numbers"; },
          [](std::string*) -> std::string { return "text"; },
          [](std::vector<std::string>*) -> std::string { return "a list of names"; },
          [](std::vector<double>*) -> std::string { return "a list of numbers"; },
          [](const Choice& choice) { return (choice.many ? "one or a list of " : "one of ") + join(choice.names); },
          [](const Records& records) { return records.type; },
      },
      member);
}

void Fields::merge_repeats(size_t count) {
  const auto start = static_cast<std::ptrdiff_t>(count);
  for (auto later = fields_.begin() + start; later != fields_.end();) {
    const auto first = std::ranges::find(fields_.begin() + start, later, later->key, &Field::key);
    if (first == later) {
      ++later;
      continue;
    }
    if (first->doc.find(later->doc) == std::string::npos) first->doc += "; " + later->doc;
    if (first->idle && !later->idle) {
      std::swap(first->member, later->member);
      first->idle = false;
    }
    first->copies.push_back(std::move(*later));
    later = fields_.erase(later);
  }
}

void Fields::mark_by_layer(size_t count, LayerLists& lists) {
  for (size_t i = count; i < fields_.size(); ++i) {
    const bool is_list =
        std::visit(Overloaded{[]<class Item>(std::vector<Item>*) { return true; }, [](const auto&) { return false; }},
                   fields_[i].member);
    if (!is_list) fields_[i].by_layer = &lists;
  }
}

const Field* Fields::find(std::string_view key) const {
  const auto found = std::ranges::find(fields_, key, &Field::key);
  return found == fields_.end() ? nullptr : &*found;
}

const Field* Fields::mapping_of(std::string_view key) const {
  const auto found = std::ranges::find_if(fields_, [&](const Field& field) {
    const auto* records = std::get_if<Field::Records>(&field.member);
    return records != nullptr && records->takes_entries && key.starts_with(field.key + ".");
  });
  return found == fields_.end() ? nullptr : &*found;
}

void Fields::assign(const std::string& key, const Json& value, const Location& where, std::string_view context) const {
  if (const Field* field = find(key)) {
    field->assign(value, where);
    return;
  }
  if (const Field* mapping = mapping_of(key)) {
    if (mapping->by_layer != nullptr && mapping->by_layer->contains(mapping->key))
      reject_at(where, "{}{}: {} is a list by layer; give the whole list again, with the change in its entries",
                context, key, mapping->key);
    mapping->assign(Json::object({{key.substr(mapping->key.size() + 1), value}}), where);
    return;
  }
  for (const Field& field : fields_) {
    if (key.starts_with(field.key + ".")) field.assign(Json::object(), where);
    if (field.key.starts_with(key + ".")) {
      reject_at(where, "{}{} is a section; give it keys, such as {}", context, key, field.key);
    }
  }
  reject_at(where, "{}unknown key '{}'; {}", context, key, advice_on(key, fields_));
}

void Fields::assign_all(const Json& values, const Location& where) const {
  for (const auto& [key, value] : values.items()) assign(key, value, where);
}

Json Fields::values() const {
  Json all = Json::object();
  for (const Field& field : fields_) all[field.key] = field.value();
  return all;
}

}  // namespace ablate
