#include "ablate/library/kind_keys.h"

#include <stdexcept>

#include "ablate/study/config/study_keys.h"

namespace ablate {
namespace {

void check_kind_name(const std::string& name) {
  if (name.empty() || name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos)
    reject("'{}' cannot be a name; use lower-case letters, digits and _", name);
}

// A key cannot also be a section.
bool clashes(const std::string& a, const std::string& b) {
  return a == b || a.starts_with(b + ".") || b.starts_with(a + ".");
}

}  // namespace

std::vector<CustomKey> keys_of_kind(const KindInfo& kind, const std::string& opening, char joint) {
  check_kind_name(kind.name);
  const StudyKeys known;
  std::vector<std::string> taken;
  for (const Fields* fields : {&known.run, &known.knockout}) {
    for (const Field& field : fields->all()) taken.push_back(field.key);
  }
  std::vector<CustomKey> keys;
  for (const KindKey& own : kind.keys) {
    check_kind_name(own.name);
    const std::string key = opening + kind.name + joint + own.name;
    if (std::ranges::any_of(taken, [&](const std::string& other) { return clashes(key, other); }))
      reject("the key '{}' is taken; rename it, or its kind", key);
    taken.push_back(key);
    keys.push_back({key, own.value, own.doc.empty() ? "a key of " + kind.name : own.doc});
  }
  return keys;
}

KeyValues key_values(const KindInfo& kind, const std::vector<CustomKey>& keys) {
  KeyValues own = {kind.name};
  for (size_t i = 0; i < keys.size(); ++i) own.values[kind.keys[i].name] = keys[i].value;
  return own;
}

double KeyValues::at(const std::string& key) const {
  if (values.contains(key)) return values.at(key);
  std::vector<std::string> known;
  known.reserve(values.size());
  for (const auto& [name, value] : values) known.push_back(name);
  throw std::invalid_argument(
      strf("'{}' asks for the key '{}', and was registered with {}", kind, key, known.empty() ? "none" : join(known)));
}

}  // namespace ablate
