#include "ablate/models/site.h"

#include <algorithm>
#include <array>
#include <limits>

#include "ablate/models/architecture.h"

namespace ablate {
namespace {

constexpr std::array kKindNames = {"embeddings",
                                   "embeddings.token",
                                   "embeddings.position",
                                   "embeddings.type",
                                   "",
                                   "attention",
                                   "heads",
                                   "ffn",
                                   "neurons",
                                   "final_norm",
                                   "head"};

constexpr const char* kResNetParts = "a ResNet has only embeddings (its stem), whole stages such as layers.0, and head";

std::string name_of(SiteKind kind) { return kKindNames.at(static_cast<size_t>(kind)); }

struct Span {
  int64_t first = 0;
  int64_t last = std::numeric_limits<int64_t>::max();
  bool all = true;

  bool holds(int64_t number) const { return first <= number && number <= last; }
};

class Selector {
 public:
  Selector(const Architecture& model, const std::string& text, const Location& where)
      : model_(model), text_(text), where_(where), parts_(split(trim(text), '.')) {}

  std::vector<Site> sites() const {
    if (join(parts_, ".") == "backbone") return backbone();
    if (parts_[0] != "layers") return {outer_site()};
    if (model_.is_resnet() && parts_.size() > 2) refuse(kResNetParts);
    if (parts_.size() < 2) refuse("say which, as in layers.0, layers.2-5 or layers.*");
    const Span layers = span(parts_[1], "layers", model_.config.layers);
    const SiteKind kind = kind_in_layer();
    const bool numbered = kind == SiteKind::kHead || kind == SiteKind::kNeurons;
    if (numbered && parts_.size() < 4) refuse(strf("say which, as in {0}.0 or {0}.*", text_));
    if (parts_.size() > (numbered ? 4 : 3))
      refuse(strf("nothing follows '{}'; a head is layers.0.heads.1", parts_[numbered ? 3 : 2]));
    const Span units = numbered
                           ? span(parts_[3], parts_[2],
                                  model_.most(kind == SiteKind::kHead ? &LayerConfig::heads : &LayerConfig::ffn_width))
                           : Span();

    std::vector<Site> found;
    for (const Layer& layer : model_.layers) {
      if (layers.holds(layer.number)) add_sites(found, layer, kind, units);
    }
    if (found.empty())
      refuse("the model has no such part, or it was removed; check model.layers, model.mixing and model.remove");
    return found;
  }

 private:
  [[noreturn]] void refuse(const std::string& why) const {
    reject_at(where_, "selector '{}' matches nothing: {}", text_, why);
  }

  // All but the head.
  std::vector<Site> backbone() const {
    std::vector<Site> found = {{SiteKind::kEmbeddings}};
    for (const Layer& layer : model_.layers) found.push_back({SiteKind::kLayer, layer.number});
    if (model_.has_final_norm()) found.push_back({SiteKind::kFinalNorm});
    return found;
  }

  Site outer_site() const {
    using enum SiteKind;
    const std::string name = join(parts_, ".");
    std::vector<std::string> known = {"backbone"};
    for (const SiteKind kind :
         {kEmbeddings, kTokenEmbedding, kPositionEmbedding, kTypeEmbedding, kFinalNorm, kTaskHead}) {
      known.push_back(name_of(kind));
      if (name != name_of(kind)) continue;
      if (model_.is_resnet() && kind != kEmbeddings && kind != kTaskHead) refuse(kResNetParts);
      if (kind == kPositionEmbedding && !model_.adds_positions())
        refuse("only learned and sinusoidal positions are embeddings; set model.position instead");
      if (kind == kTypeEmbedding && !model_.has_token_types()) refuse("the model has no token types");
      if (kind == kFinalNorm && !model_.has_final_norm()) refuse("only a pre-norm model has a final norm");
      return {kind};
    }
    const size_t dot = name.find('.');
    known.push_back("layers" + (dot == std::string::npos || name.starts_with("embedding") ? ".*" : name.substr(dot)));
    refuse(suggest(name, known));
  }

  SiteKind kind_in_layer() const {
    using enum SiteKind;
    if (parts_.size() == 2) return kLayer;
    std::vector<std::string> known;
    for (const SiteKind kind : {kAttention, kHead, kFfn, kNeurons}) {
      if (parts_[2] == name_of(kind)) return kind;
      known.push_back(name_of(kind));
    }
    refuse(strf("a layer has no '{}'; {}", parts_[2], suggest(parts_[2], known)));
  }

  Span span(const std::string& text, const std::string& what, int64_t count) const {
    if (text == "*") return {};
    const std::vector<std::string> ends = split(text, '-');
    const auto first = parse_integer(ends.front());
    const auto last = parse_integer(ends.back());
    if (ends.size() > 2 || !first || !last || *first > *last)
      refuse(strf("'{}' is not a number, a range such as 2-5, or *", text));
    if (*last >= count)
      refuse(count > 0 ? strf("the {} are numbered 0 to {}", what, count - 1) : "the model has no " + what);
    return {*first, *last, false};
  }

  static void add_sites(std::vector<Site>& found, const Layer& layer, SiteKind kind, const Span& units) {
    if (kind == SiteKind::kHead || (kind == SiteKind::kNeurons && units.all)) {
      for (const int64_t unit : kind == SiteKind::kHead ? layer.heads : layer.neurons) {
        if (units.holds(unit)) found.push_back({kind, layer.number, unit, unit});
      }
    } else if (kind == SiteKind::kNeurons) {
      if (std::ranges::any_of(layer.neurons, [&](int64_t unit) { return units.holds(unit); })) {
        found.push_back({kind, layer.number, units.first, units.last});
      }
    } else if (kind == SiteKind::kLayer || (kind == SiteKind::kAttention ? layer.has_mixing : layer.has_ffn)) {
      found.push_back({kind, layer.number});
    }
  }

  const Architecture& model_;
  const std::string& text_;
  const Location& where_;
  std::vector<std::string> parts_;
};

}  // namespace

std::string Site::name() const {
  if (layer < 0) return name_of(kind);
  if (kind == SiteKind::kLayer) return strf("layers.{}", layer);
  std::string text = strf("layers.{}.{}", layer, name_of(kind));
  if (kind == SiteKind::kHead || kind == SiteKind::kNeurons)
    text += first == last ? strf(".{}", first) : strf(".{}-{}", first, last);
  return text;
}

std::vector<Site> select_sites(const Architecture& model, const std::string& selector, const Location& where) {
  return Selector(model, selector, where).sites();
}

}  // namespace ablate
