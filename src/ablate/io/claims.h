#pragma once

#include <string>

#include "ablate/base/error.h"
#include "ablate/io/store.h"

namespace ablate {

// A store whose claims expire. Other machines see a holder's death only after a term, and a holder that sleeps as long
// may lose its claim: its writes then throw WriteError.
class LeasingStore : public Store {
 public:
  virtual bool is_leased(const std::string& name) const = 0;
};

// Whether anyone holds the claim. Needs no right to write, and never takes a claim from a holder that merely sleeps.
inline bool is_claimed(Store& store, const std::string& name) {
  if (const auto* leasing = dynamic_cast<const LeasingStore*>(&store)) return leasing->is_leased(name);
  try {
    return store.claim(name, false) == nullptr;
  } catch (const WriteError&) {
    return true;  // in a read-only folder there is no telling
  }
}

}  // namespace ablate
