#pragma once

#include "ablate/study/plan/plan.h"

// What a launch pays for beside its TPU. Amounts are in GiB, and prices in US dollars.
namespace ablate::cloud {

struct Traffic {
  double checkpoints = 0;       // one of each run in progress, as far as the clock decides when they are written
  double interval = 0;          // seconds between them, if the study sets that
  double moved = 0;             // all else between the TPU and the bucket
  double stored = 0;            // the most that the bucket holds
  double fetched = 0;           // what comes home
  std::string bucket_location;  // empty for the TPU's own region
  double retention_days = 0;    // of the bucket's deleted objects
};

// Of the runs that are left, with nothing yet about the bucket. It errs on the high side.
Traffic traffic_of(const Study& study, const Plan& plan, const TpuType& type);

struct Charges {
  double checkpoint_seconds = 0;
  double per_hour = 0;
  double once = 0;
};

// With a TPU in `zone` that costs `tpu_per_hour`, or 0 if that is unknown. `budget_seconds` is how long it may run.
Charges charges_of(const Traffic& traffic, const std::string& zone, double tpu_per_hour, bool spot,
                   std::optional<double> budget_seconds = {});

}  // namespace ablate::cloud
