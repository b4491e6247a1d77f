#include "ablate/study/config/distinct_names.h"

#include "ablate/study/variants/variant_name.h"

namespace ablate {

void DistinctNames::add(const std::string& name, const Location& where) {
  if (trim(name).empty()) reject_at(where, "a {} has an empty name; give it one", kind_);
  const auto [first, is_new] = seen_.try_emplace(fold_variant_name(trim(name)), name, where);
  if (is_new) return;
  reject_at(where, "the {} '{}' repeats '{}' ({}); remove one, or make them differ by more than letter case", kind_,
            name, first->second.first, first->second.second.str());
}

}  // namespace ablate
