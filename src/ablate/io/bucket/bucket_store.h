#pragma once

#include <memory>

#include "ablate/io/bucket/address.h"
#include "ablate/io/store.h"

namespace ablate::bucket {

// A study's folder in a bucket. Claims are leases, and local_path() gives a copy in the cache.
std::shared_ptr<Store> store_at(const BucketAddress& root);

}  // namespace ablate::bucket
