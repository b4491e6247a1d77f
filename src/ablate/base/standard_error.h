#pragma once

namespace ablate {

// From now on, what other code writes to standard error goes to `descriptor`. The log stays where it was.
void divert_standard_error(int descriptor);

}  // namespace ablate
