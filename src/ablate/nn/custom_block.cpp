#include "ablate/nn/custom_block.h"

#include <mutex>

#include "ablate/graph/functions.h"
#include "ablate/nn/attention.h"

namespace ablate {
namespace {

Tensor run_block(const CustomBlock& block, const Scope& at, const Tensor& x, const Tensor& mask) {
  try {
    Tensor y = block.build(at, to_f32(x), mask, block.keys);
    if (!y) fail("it gives no tensor");
    if (y.shape() != x.shape()) fail("it must give the shape {}, not {}", shape_text(x.shape()), shape_text(y.shape()));
    return y;
  } catch (const std::exception& error) {
    reject("the block '{}' cannot be built: {}", block.name, error.what());
  }
}

struct CustomMixer : Mixer {
  explicit CustomMixer(CustomBlock given) : block(std::move(given)) {}

  void describe(Fields& fields) override { describe_custom_keys(block.keys, fields); }
  Mixes mixes() const override { return Mixes::kWhole; }
  Tensor mix(const Scope& at, const Tensor& x) const override { return run_block(block, at, x, attention_mask(at)); }
  Tensor project(const Scope& /*at*/, const Tensor& mixed) const override { return mixed; }

  CustomBlock block;
};

struct CustomFfn : Ffn {
  explicit CustomFfn(CustomBlock given) : block(std::move(given)) {}

  void describe(Fields& fields) override { describe_custom_keys(block.keys, fields); }
  bool has_neurons() const override { return false; }
  Tensor forward(const Scope& at, const Tensor& x, const Units& /*neurons*/) const override {
    return run_block(block, at, x, {});
  }
  Tensor activate(const Tensor& x) const override { return gelu(x); }

  CustomBlock block;
};

std::mutex blocks_mutex;

// A block may stand in either place.
std::map<std::string, std::pair<CustomMixer, CustomFfn>>& named_blocks() {
  static std::map<std::string, std::pair<CustomMixer, CustomFfn>> blocks;
  return blocks;
}

}  // namespace

void describe_custom_keys(std::vector<CustomKey>& keys, Fields& fields) {
  for (CustomKey& each : keys)
    fields.add(each.key, each.value, each.doc, {-std::numeric_limits<double>::infinity()}).custom = true;
}

void add_custom_block(const CustomBlock& block) {
  const std::scoped_lock lock(blocks_mutex);
  if (block.name.empty()) reject("a block needs a name");
  if (!named_blocks().try_emplace(block.name, CustomMixer(block), CustomFfn(block)).second)
    reject("there is a block '{}' already; rename one", block.name);
}

void add_custom_mixer(const CustomBlock& block) { Mixer::registry().add(block.name, CustomMixer(block)); }

void add_custom_ffn(const CustomBlock& block) { Ffn::registry().add(block.name, CustomFfn(block)); }

void check_custom_blocks(const BlocksConfig& blocks, const KeyLocations& locations) {
  const std::scoped_lock lock(blocks_mutex);
  for (const auto& [key, choice] : blocks.all()) {
    if (choice.is_python()) continue;
    const std::string& name = choice.name;
    if (choice.args != "{}")
      reject_at(locations.of(key), "{}: only a PyTorch module takes args; name one, as in ideas.py:MyBlock", key);
    if (name.empty()) continue;
    if (key == "model.blocks.norm")
      reject_at(locations.of(key), "{} must be a PyTorch module, written as in ideas.py:MyNorm, not '{}'", key, name);
    if (named_blocks().contains(name)) continue;
    std::vector<std::string> known;
    for (const auto& [other, block] : named_blocks()) known.push_back(other);
    reject_at(locations.of(key), "{}: this program has no block '{}'; {}", key, name,
              known.empty() ? "run the program that registers it (see docs/library.md), or write a PyTorch module as "
                              "in ideas.py:MyBlock"
                            : suggest(name, known));
  }
}

const Mixer& block_as_mixer(const std::string& name) {
  const std::scoped_lock lock(blocks_mutex);
  return named_blocks().at(name).first;
}

const Ffn& block_as_ffn(const std::string& name) {
  const std::scoped_lock lock(blocks_mutex);
  return named_blocks().at(name).second;
}

const CustomBlock* custom_block_of(const Mixer& mixer) {
  const auto* custom = dynamic_cast<const CustomMixer*>(&mixer);
  return custom != nullptr ? &custom->block : nullptr;
}

const CustomBlock* custom_block_of(const Ffn& ffn) {
  const auto* custom = dynamic_cast<const CustomFfn*>(&ffn);
  return custom != nullptr ? &custom->block : nullptr;
}

}  // namespace ablate
