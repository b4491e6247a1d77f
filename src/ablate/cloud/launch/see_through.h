#pragma once

#include "ablate/cloud/launch/job_monitor.h"

namespace ablate::cloud {

// Rents one TPU after another until the job or the budget ends, gives the last one back, and sees to the mail. When it
// throws, a job that is at work goes on, and any other TPU is given back. A controller mails that error
// itself. Hold the records' claim.
Ending see_through(Session& session, const Records& records, TpuLease& lease, const Assignment& assignment,
                   const std::function<bool()>& gives_up);

}  // namespace ablate::cloud
