#pragma once

#include "ablate/cloud/project/check.h"
#include "ablate/cloud/tpu.h"

// Both throw CloudError.
namespace ablate::cloud {

// What one API grants, for TPU_TYPE and in TPU_ZONES if they are set. Google does not document the quotas' names, so
// this shows them as they are, and never fails a check.
Finding check_tpu_quota(const Session& session, TpuApi api);
// Whether the region has an external address for each host of TPU_TYPE.
Finding check_address_quota(const Session& session, const std::string& region);

}  // namespace ablate::cloud
