#pragma once

#include <atomic>

namespace ablate {

// A plugin's threads stay, and a study that forked beside them could hang.
inline std::atomic<bool> has_made_a_model = false;

}  // namespace ablate
