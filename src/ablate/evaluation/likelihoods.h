#pragma once

#include "ablate/infer/evaluator.h"

// How likely a causal model finds the ends of some texts.
namespace ablate {

struct ScoredEnding {
  // What the model reads.
  std::span<const int32_t> input() const { return std::span(tokens).first(tokens.size() - 1); }

  std::vector<int32_t> tokens;  // the context's, and then its own
  int64_t scored = 0;           // how many are its own: at least one, and not all
};

// Those of one item, which are likely to begin alike.
using Alternatives = std::vector<ScoredEnding>;

struct Likelihood {
  double log_probability = 0;
  bool is_greedy = true;  // each of its tokens was the likeliest
};

// The items in batches of one shape. In a batch, inputs that begin with the same tokens have one row of the residual
// stream for each of those, and the head reads only the tokens that are scored.
class LikelihoodPlan {
 public:
  LikelihoodPlan(const std::vector<Alternatives>& items, const EvaluationSetup& setup);

  Computation computation(const Architecture& model) const;
  // By item and alternative. `program` is the compiled computation.
  std::vector<std::vector<Likelihood>> run(const Architecture& model, const Program& program, const Mesh& mesh,
                                           const Arrays& weights) const;
  // Of the residual stream, in all the batches, without their padding.
  int64_t rows() const;

 private:
  struct Member {
    int64_t item;
    int64_t alternative;
    std::vector<int32_t> outputs;  // that its scored tokens are
  };

  // A tree of tokens, whose nodes are the rows of the stream.
  struct Tree {
    Split leaves;                // each path from a root to a leaf, written out
    std::vector<int32_t> nodes;  // of each of their tokens
    int64_t size = 0;
    Packing packing;
    std::vector<std::pair<int32_t, int32_t>> outputs;  // a node, and a token that may follow it
    std::vector<Member> members;
  };

  static Tree tree_of(const std::vector<Alternatives>& items, std::span<const int64_t> chosen);
  Arrays upload(const Architecture& model, const Tree& tree, const Mesh& mesh) const;

  EvaluationSetup setup_;
  std::vector<size_t> counts_;  // of each item's alternatives
  std::vector<Tree> trees_;
  BatchShape shape_;  // of the leaves
  int64_t stream_rows_ = 1;
};

}  // namespace ablate
