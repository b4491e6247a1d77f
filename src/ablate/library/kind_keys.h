#pragma once

#include "ablate/extend.h"
#include "ablate/nn/custom_block.h"

namespace ablate {

// The kind's keys as a study spells them: `opening`, the kind's name, `joint` and the key's. Throws InputError for a
// name that is malformed, or a key that is taken.
std::vector<CustomKey> keys_of_kind(const KindInfo& kind, const std::string& opening, char joint = '.');

// Under the names that the kind gave them.
KeyValues key_values(const KindInfo& kind, const std::vector<CustomKey>& keys);

// What a program's kind has beside its function.
struct KindKeys {
  KindKeys(KindInfo given, const std::string& opening, char joint = '.')
      : kind(std::move(given)), keys(keys_of_kind(kind, opening, joint)) {}

  KeyValues values() const { return key_values(kind, keys); }

  KindInfo kind;
  std::vector<CustomKey> keys;
};

}  // namespace ablate
