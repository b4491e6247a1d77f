#include "ablate/model/custom_block.h"

#include <mutex>

#include "ablate/base/hash.h"
#include "ablate/graph/functions.h"
#include "ablate/graph/inspect.h"
#include "ablate/model/transformer.h"

namespace ablate {
namespace {

std::mutex registry_mutex;
std::map<std::string, CustomBlock> registry;

}  // namespace

void add_custom_block(const std::string& name, CustomBlock block) {
  const std::scoped_lock lock(registry_mutex);
  if (name.empty()) reject("a block needs a name");
  if (!registry.emplace(name, std::move(block)).second) reject("there is a block '{}' already; rename one", name);
}

void check_custom_blocks(const ModelConfig& config, const Origins& origins) {
  const std::scoped_lock lock(registry_mutex);
  for (const auto& [key, name] :
       {std::pair("model.blocks.attention", config.blocks.attention), {"model.blocks.ffn", config.blocks.ffn}}) {
    if (name.empty() || registry.contains(name)) continue;
    std::vector<std::string> known;
    known.reserve(registry.size());
    for (const auto& [other, block] : registry) known.push_back(other);
    reject_at(origins.of(key), "{}: this program has no block '{}'; {}", key, name,
              known.empty() ? "run the program that registers it (see docs/library.md)" : suggest(name, known));
  }
}

Tensor run_custom_block(const std::string& name, const Scope& at, const Tensor& x, const Tensor& attention_mask) {
  std::unique_lock lock(registry_mutex);
  const CustomBlock& block = registry.at(name);
  lock.unlock();
  const OpLabel named = at.label();
  try {
    Tensor y = block(at, to_f32(x), attention_mask);
    if (y.shape() != x.shape()) fail("it must give the shape {}, not {}", shape_text(x.shape()), shape_text(y.shape()));
    return y;
  } catch (const std::exception& error) {
    reject("the block '{}' cannot be built: {}", name, error.what());
  }
}

std::string digest_of_custom_blocks(const Architecture& model) {
  if (model.config.blocks.attention.empty() && model.config.blocks.ffn.empty()) return {};
  Transformer transformer(model, {1, model.task_spec.max_length}, {.dropout = true});
  Computation forward;
  forward.output("logits", transformer.logits());
  Sha256 hash;
  hash.field(to_stablehlo(forward).digest);
  // These change training, and leave no mark on the forward program.
  for (const Tensor& op : forward.ops()) hash.update(is_stop_gradient(op) ? "s" : ".");
  for (const auto& [parameter, tensor] : transformer.parameters_of(forward.outputs[0].value))
    hash.field(parameter.name).field(std::to_string(static_cast<int>(parameter.init)));
  return hash.hex();
}

}  // namespace ablate
