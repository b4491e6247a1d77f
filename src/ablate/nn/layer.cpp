#include "ablate/nn/layer.h"

#include "ablate/nn/custom_block.h"

namespace ablate {

const Mixer& Layer::mixer() const {
  return config.blocks.attention.empty() ? *config.mixing : block_as_mixer(config.blocks.attention);
}

const Ffn& Layer::ffn() const { return config.blocks.ffn.empty() ? *config.ffn : block_as_ffn(config.blocks.ffn); }

std::vector<int64_t> Layer::kv_heads() const {
  std::vector<int64_t> groups;
  for (const int64_t head : heads) {
    const int64_t group = head / config.heads_per_group();
    if (groups.empty() || groups.back() != group) groups.push_back(group);
  }
  return groups;
}

}  // namespace ablate
