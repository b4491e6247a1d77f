#pragma once

namespace ablate {

// From now on, what other code writes to standard error goes to `descriptor`. The log stays where it was.
void divert_standard_error(int descriptor);

// Gives /dev/null to each standard stream that is closed, or the next files to be opened would take their places.
void open_standard_streams();
// From now on, writing to a pipe that nobody reads fails, where it would have killed the process.
void outlive_closed_pipes();

}  // namespace ablate
