#pragma once

#include "ablate/cloud/session.h"

namespace ablate::cloud {

// Puts the values into `.env`, and keeps all else that it holds. A new file lists every key, and only the user can read
// it. Empty values are passed over.
void write_settings(Session& session, const KeyFlags& values);

// Adds TPU_ZONES to the values, as the region that a new bucket would have, unless it is set or that region is unknown.
void confine_to_bucket_region(KeyFlags& values);

// Adds `.env`, and a key file that lies beside it, to the .gitignore there.
void keep_out_of_git(Session& session);

}  // namespace ablate::cloud
