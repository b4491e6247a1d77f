#include "ablate/models/own_rows.h"

#include <algorithm>
#include <set>

#include "ablate/models/batch.h"

namespace ablate {

std::vector<std::string> blocks_with_own_rows(const Architecture& model) {
  std::set<std::string> names;
  for (const BlockUse& use : block_uses(model)) {
    if (!model.reads_images() && !takes_each_token_alone(use) &&
        !model.config.blocks.packed.contains(use.block->graph.digest()))
      names.insert(use.request.choice.name);
  }
  return {names.begin(), names.end()};
}

int64_t tokens_for_own_rows(const Architecture& model, const Split& split, int64_t most_tokens) {
  constexpr double kMostGrowth = 4;
  if (split.size() == 0 || blocks_with_own_rows(model).empty()) return most_tokens;
  const auto places = static_cast<double>(split.size() * model.task().sequences() * row_length_for(split));
  const double share = kMostGrowth * static_cast<double>(split.offsets.back()) / places;
  return std::max<int64_t>(1, static_cast<int64_t>(std::min(1.0, share) * static_cast<double>(most_tokens)));
}

}  // namespace ablate
