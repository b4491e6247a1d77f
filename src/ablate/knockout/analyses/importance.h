#pragma once

#include "ablate/knockout/loaded_model.h"
#include "ablate/knockout/patching_data.h"

namespace ablate {

struct Importance {
  void describe(ResultRecord& record);

  std::string site;
  double mean = NAN;  // over the examples
  Interval ci = kNoInterval;
  // Divided by the Euclidean norm of its layer's, for heads and neurons where a layer has several.
  double normalized = NAN;
};

// The work of one, in forward passes: no gradient is taken of a weight.
constexpr double kImportancePasses = 2;

// Michel, Levy and Neubig (2019): each site's output is multiplied by a gate of 1, and its importance is the mean
// absolute gradient of an example's metric with respect to that gate. One pass serves all the sites.
std::vector<Importance> importance(const LoadedModel& loaded, const PatchingData& patching,
                                   const std::vector<Site>& sites, const std::string& metric, double alpha);

}  // namespace ablate
