#pragma once

#include "ablate/models/network.h"

namespace ablate {

// Its model's layers are its stages. Its hooks see [images, height, width, channels].
class ResNet : public Network {
 public:
  // `model` must outlive this.
  ResNet(const Architecture& model, const BatchShape& shape, ForwardOptions options = {})
      : Network(model, shape, std::move(options)) {}

  Tensor logits() override;

 private:
  Tensor batch_norm(const Scope& at, const Tensor& x) const;
  Tensor convolve_and_norm(const Scope& at, const Tensor& x, int64_t outputs, int64_t size, int64_t stride) const;
  Tensor residual_block(const Scope& at, const Tensor& x, int64_t width, int64_t stride) const;
};

}  // namespace ablate
