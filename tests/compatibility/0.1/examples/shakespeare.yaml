# A character-level language model with the settings of nanoGPT's CPU recipe.
# Put Andrej Karpathy's tiny Shakespeare in data/shakespeare beside this file, or name it with --set data.train=...
name: shakespeare
task: causal_lm
data:
  train: data/shakespeare/input.txt
  validation: 0.1 # the tail
  tokenizer: characters
  max_length: 64
model: {layers: 4, width: 128, heads: 4, bias: false, dropout: 0}
train:
  steps: 2000
  batch_size: 12
  lr: 1e-3
  beta2: 0.99
  weight_decay: 0.1
  warmup: 100
  schedule: cosine
  final_lr: 0.1
seeds: 3
variants:
  rotary: {model.position: rotary}
  window: {model.mixing: window, model.window: 8}
compare: {metric: loss, equivalent_within: 0.01}
