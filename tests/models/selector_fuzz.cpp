#include "ablate/models/architecture.h"
#include "support/fuzz.h"

namespace ablate {

std::vector<std::string> fuzz_seeds() {
  return {"embeddings.position", "layers.0-1",           "layers.*.attention", "layers.1.heads.*",
          "layers.*.heads.0-1",  "layers.1.neurons.0-7", "layers.0.neurons.*", "layers.0.ffn"};
}

void fuzz_one(std::string_view input) {
  static const Architecture model = [] {
    ModelConfig config;
    config.layers = 2;
    config.width = 8;
    config.layer.heads = 2;
    return Architecture(config, {.vocabulary = 16, .labels = {"a", "b"}, .max_length = 8}, {});
  }();
  const std::vector<Site> sites = select_sites(model, std::string(input), {"fuzz"});
  fuzz_check(!sites.empty(), "a selector matches something");
  for (const Site& site : sites) {
    fuzz_check(select_sites(model, site.name(), {"fuzz"}) == std::vector{site}, "a site's name selects that site");
  }
}

}  // namespace ablate
