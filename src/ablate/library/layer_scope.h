#pragma once

#include "ablate/extend.h"
#include "ablate/nn/scope.h"

namespace ablate {

// What a program's mixer, FFN or block sees of a Scope. It checks what it is given.
class ProgramScope final : public LayerScope {
 public:
  // `mask` is empty in an FFN's place.
  ProgramScope(Scope at, Tensor mask, int64_t tokens) : at_(std::move(at)), mask_(std::move(mask)), tokens_(tokens) {}

  int64_t layer() const override { return at_.layer().number; }
  int64_t width() const override { return at_.width(); }
  int64_t heads() const override { return at_.config().heads; }
  int64_t head_size() const override { return at_.config().head_size; }
  int64_t ffn_width() const override { return at_.config().ffn_width; }

  Tensor linear(const std::string& name, const Tensor& x, int64_t outputs) const override;
  Tensor norm(const std::string& name, const Tensor& x) const override;
  Tensor parameter(const std::string& name, const Shape& shape, Start start) const override;
  Tensor dropout(const std::string& name, const Tensor& x, double rate) const override;
  Tensor hook(const std::string& name, const Tensor& x) const override;
  void add_loss(const std::string& name, const Tensor& each_token) const override;

  Tensor attention_mask() const override;
  Tensor positions() const override;
  Tensor rotate(const Tensor& x) const override;
  Tensor position_bias() const override;

 private:
  Scope below(const std::string& name) const;
  const Scope& as_mixer() const;

  Scope at_;
  Tensor mask_;
  int64_t tokens_;
};

}  // namespace ablate
