#pragma once

#include <set>

#include "ablate/runtime/backend.h"
#include "ablate/study/leaks/probe_batch.h"

// Finds what a block reads, by changing what it must not read and watching its results.
namespace ablate {

enum class Leak : uint8_t { kLaterTokens, kOtherExamples, kPadding };

// Each program gives "y", which is [tokens, results], from kProbeInput and the block's parameters.
struct BlockProbe {
  ProbeBatch batch;
  Computation in_batch;
  Computation packed;  // the same batch in the faster layout; it may have no outputs
  ProbeBatch short_batch;
  Computation alone;  // on that one; it may have fewer results, or no outputs

  int64_t features = 0;
  bool causal = false;
  HostArrays frozen;  // parameters that keep their values, which may be a mask

  // Changes with all that the findings depend on, except `frozen`.
  std::string digest() const;
};

struct ProbeFindings {
  std::set<Leak> leaks;
  bool packs = false;  // `packed` gives the same results
};

// A rough count of a run's operations.
double cost_of_run(const Computation& computation);

ProbeFindings perturb(const BlockProbe& probe, Backend& backend);

}  // namespace ablate
