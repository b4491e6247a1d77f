#pragma once

#include "ablate/graph/attention.h"
#include "ablate/nn/tokens.h"

// cuDNN's flash attention over packed rows, for NVIDIA devices. The calls are not a public interface of XLA, so
// `fused_attention_works` compares them with the plain form before anything relies on them.
namespace ablate {

struct FusedAttentionOptions {
  bool causal = false;
  double dropout = 0;   // drawn by cuDNN, so not paired between runs
  int64_t stream = 0;   // keeps the layers' draws apart
  int64_t devices = 1;  // each takes its own rows
};

bool can_fuse_attention(const AttentionInputs& inputs, const AttentionOptions& options);

// Takes bf16 [tokens, heads, size], and gives [tokens, heads × size].
Tensor fused_attention(const Tensor& queries, const Tensor& keys, const Tensor& values, const Tokens& batch,
                       const FusedAttentionOptions& options);

}  // namespace ablate
