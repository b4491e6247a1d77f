# For own_kinds.cpp, which registers these kinds. The data is that of ../demo.yaml.
name: own-kinds
task: focal
data: {synthetic: order}
model: {layers: 2, width: 32, heads: 4, position: rotary, dropout: 0}
train: {steps: 250, batch_size: 32, lr: 3e-3}
seeds: 3
variants:
  gated: {model.mixing: [gated, attention]}
  running: {model.mixing: running}
  sparse: {model.ffn: sparse, model.sparse.penalty: 0.1}
  signum: {train.optimizer: signum, train.schedule: halving, train.lr: 1e-3}
  cross-entropy: {train.focal.gamma: 0}
compare: {metric: margin}
knockouts:
  sizes: {analysis: stream_size}
