#pragma once

#include "ablate/graph/ops.h"

// A model's last product with its cross-entropy. Over a vocabulary, the logits can outweigh all the other activations.
namespace ablate {

struct OutputLayer {
  Tensor x;            // [items, width], in the type of the product
  Tensor weight;       // [classes, width], likewise
  Tensor bias;         // float32, or empty
  double softcap = 0;  // above 0, the logits are softcap × tanh(logits / softcap)

  // Float32 [items, classes].
  Tensor logits() const;
};

// What training changes in the cross-entropy.
struct LossOptions {
  double label_smoothing = 0;  // the share of the target that is spread evenly over all the classes
  double z_loss = 0;           // the weight of the squared logarithm of the softmax's denominator
};

// One loss a row, and 0 where the label is negative.
Tensor cross_entropy(const Tensor& logits, const Tensor& labels, const LossOptions& options);

struct ItemScores {
  Tensor losses;   // 0 where the label is negative
  Tensor classes;  // the likeliest
};

// These two never hold more than about `most_logits` logits on a device. Each device has an equal run of the items.
struct LossChunks {
  int64_t devices = 1;
  int64_t most_logits = int64_t{1} << 27;
};

ItemScores chunked_scores(const OutputLayer& layer, const Tensor& labels, const LossChunks& chunks);
// The sum of the losses, times `scale`.
Tensor chunked_loss(const OutputLayer& layer, const Tensor& labels, const Tensor& scale, const LossChunks& chunks,
                    const LossOptions& options = {});

// For a loss whose float32 gradients for x, the weight and any bias were found with it, while the logits were at hand.
Tensor with_known_gradients(const Tensor& loss, const OutputLayer& layer, const Tensors& known);

}  // namespace ablate
