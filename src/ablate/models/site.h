#pragma once

#include <compare>
#include <string>
#include <vector>

#include "ablate/base/error.h"

namespace ablate {

struct Architecture;
struct Layer;

enum class SiteKind : uint8_t {
  kEmbeddings,
  kTokenEmbedding,
  kPositionEmbedding,
  kTypeEmbedding,
  kLayer,
  kAttention,
  kHead,
  kFfn,
  kNeurons,
  kFinalNorm,
  kTaskHead,
  kExpert,
  kSharedExperts,
  kRouter,
  kInserted,  // the blocks of model.insert: all of them, or a layer's
};

// Whether a layer has several of them, which a number tells apart.
inline bool is_numbered(SiteKind kind) {
  return kind == SiteKind::kHead || kind == SiteKind::kNeurons || kind == SiteKind::kExpert;
}

// The numbers of those that the layer has left.
const std::vector<int64_t>& units_in(const Layer& layer, SiteKind kind);

// A named part of a model. Layers, heads, neurons and experts keep their numbers when others are removed.
struct Site {
  SiteKind kind;
  int64_t layer = -1;
  int64_t first = 0;  // the head or expert, or the range of neurons with both ends included
  int64_t last = 0;

  std::string name() const;  // layers.2.heads.5
  auto operator<=>(const Site&) const = default;
};

// The sites that a selector such as layers.*.heads.0-3 matches, in order. A range of neurons is one site in each
// layer; neurons.* is one for each neuron. Throws InputError when the selector is malformed or matches nothing.
std::vector<Site> select_sites(const Architecture& model, const std::string& selector, const Location& where);

}  // namespace ablate
