#pragma once

#include "ablate/models/architecture.h"
#include "ablate/nn/scope.h"
#include "ablate/runtime/backend.h"

namespace ablate {

using TokenIds = std::vector<int32_t>;

struct CacheShape {
  int64_t rows = 1;    // a multiple of the devices
  int64_t length = 1;  // of a row, with its padding
  int64_t chunk = 1;   // a prompt is read this many tokens at a time
};

// Adds that many tokens to each row of the cache, in place, and gives the logits after the last.
Computation cached_pass(const Architecture& model, const CacheShape& shape, int64_t added, ForwardOptions forward);

// A language model that goes on from its cache. It knows nothing of how tokens are chosen.
class CachedDecoder {
 public:
  // Starts compiling. `model` must outlive this.
  CachedDecoder(const Architecture& model, const CacheShape& shape, const ForwardOptions& forward, Backend& backend);

  // Some sequences so far.
  struct Sequences {
    Mesh mesh;
    const Arrays* weights;
    Arrays cache;
    int64_t filled = 0;
    std::vector<int32_t> positions;  // of each row's next token
    HostArray logits;                // [rows, vocabulary], for that token

    std::span<const float> logits_of(int64_t row) const;
  };

  // Takes at most a prompt for each row. `weights` must outlive the result.
  Sequences start(const Mesh& mesh, const Arrays& weights, std::span<const TokenIds> prompts) const;
  // Adds a token to each row. A row that is given kNoToken has ended, and its logits mean nothing from then on.
  void extend(Sequences& sequences, const TokenIds& next) const;

  static constexpr int32_t kNoToken = -1;

 private:
  // `ids` has as many for each row.
  Array run(const Program& program, Sequences& sequences, TokenIds ids) const;

  const Architecture& model_;
  CacheShape shape_;
  Program read_chunk_;
  Program step_;
};

}  // namespace ablate
