# Which parts of a small classifier matter on tweets labelled with six emotions (Saravia et al. 2018)?
# Put dair-ai/emotion's three JSON Lines files in data/emotion beside this file, or name them with --set data.train=...
name: emotion
task: classify
data:
  train: data/emotion/train.jsonl
  validation: data/emotion/validation.jsonl
  test: data/emotion/test.jsonl
  text: text
  label: label
  max_length: 64
model: {layers: 2, width: 128, heads: 4}
train: {epochs: 3, batch_size: 64, lr: 1e-3}
seeds: 5
variants:
  no-positions: {model.position: none}
  no-attention: {model.remove: [layers.*.attention]}
  swiglu: {model.ffn: swiglu, match: parameters}
compare: {metric: accuracy, equivalent_within: 0.005}
