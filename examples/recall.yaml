# Multi-query associative recall, which needs no download. After pairs such as k3 v1 k0 v4, each key comes again, and the
# model must give its value. Two layers of short convolutions reach four tokens back, and most pairs lie further than that.
name: recall
task: causal_lm
data: {synthetic: recall, recall.pairs: 8, max_length: 64, vocabulary: 64, examples: 32000}
model: {layers: 2, width: 64, heads: 1, ffn_width: 64, position: rotary, norm: rms, bias: false, dropout: 0, init_std: 0.05}
train: {steps: 800, batch_size: 32, optimizer: muon, lr: 3e-3, schedule: wsd, warmup: 50, evaluate_every: 200}
seeds: 3
variants:
  convolution: {model.mixing: convolution}
  delta-net: {model.mixing: delta_net}
  hybrid: {model.mixing: [convolution, attention]}
evaluate:
  long: {synthetic: recall, max_length: 256, recall.pairs: 16, examples: 200}
compare: {metric: accuracy, also: [long.accuracy], equivalent_within: 0.01}
