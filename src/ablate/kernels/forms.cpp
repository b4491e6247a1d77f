#include "ablate/kernels/forms.h"

#include <map>

#include "ablate/base/error.h"

namespace ablate {

Forms Forms::tuned(bool on_cpu, int64_t devices) {
  // XLA's partitioner cannot see into a kernel.
  const bool kernels = on_cpu && devices == 1;
  Forms forms = {kernels, kernels, kernels, kernels, kernels, kernels, true, devices};
  const std::map<std::string, bool*> parts = {
      {"products", &forms.products}, {"sums", &forms.sums},     {"attention", &forms.attention}, {"norm", &forms.norm},
      {"loss", &forms.loss},         {"blocks", &forms.blocks}, {"experts", &forms.experts}};
  for (const std::string& entry : split(environment("ABLATE_PLAIN").value_or(""), ',')) {
    const std::string name(trim(entry));
    std::vector<std::string> known = {"all"};
    for (const auto& [part, tuned] : parts) {
      known.push_back(part);
      if (name == part || name == "all") *tuned = false;
    }
    if (!name.empty() && name != "all" && !parts.contains(name)) {
      reject("ABLATE_PLAIN: unknown part '{}'; {}", name, suggest(name, known));
    }
  }
  return forms;
}

}  // namespace ablate
