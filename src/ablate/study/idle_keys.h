#pragma once

#include "ablate/study/study.h"

namespace ablate {

// Whether the variant's other settings leave this key without any effect, as AdamW does train.momentum. A key that is
// not known here is taken to have one.
bool is_idle(const std::string& key, const Variant& variant);

}  // namespace ablate
