# Multi-query associative recall, which needs no download. After pairs such as k3 v1 k0 v4, each key comes again, and the
# model must give its value. A pair may lie anywhere before its query, which is further than short convolutions reach.
name: recall
task: causal_lm
data: {synthetic: recall, recall.pairs: 8, max_length: 32, vocabulary: 64, examples: 50000}
model: {layers: 2, width: 64, heads: 2, ffn_width: 64, position: rotary, norm: rms, bias: false, dropout: 0}
train: {steps: 1000, batch_size: 32, lr: 3e-3}
seeds: 3
variants:
  convolution: {model.mixing: convolution}
  delta-net: {model.mixing: delta_net}
  hybrid: {model.mixing: [convolution, attention]}
compare: {metric: accuracy, equivalent_within: 0.02}
