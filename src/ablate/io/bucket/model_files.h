#pragma once

#include <memory>

#include "ablate/io/bucket/address.h"
#include "ablate/io/hub/hub.h"

namespace ablate::bucket {

// A model's folder or a run's folder. Each file is fetched to the cache when it is asked for.
std::shared_ptr<ModelFiles> model_files_at(const BucketAddress& folder);

}  // namespace ablate::bucket
