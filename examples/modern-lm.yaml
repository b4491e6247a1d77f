# Which parts of today's recipe for a small language model earn their place? Each variant leaves out one.
# Its 21 runs are sized for about 25 minutes on two cores. All have the same learning rate; for a paper, add `tune`.
#
# The data is any long plain text, such as the test split of WikiText-2 (Merity et al. 2016), Salesforce/wikitext on
# huggingface.co. Put it in data/wikitext2 beside this file, or give its absolute path:
#   ablate run examples/modern-lm.yaml --set data.train=$HOME/wikitext2/test.txt
name: modern-lm
task: causal_lm
data:
  train: data/wikitext2/test.txt
  validation: 0.02
  test: 0.05 # the tail
  vocabulary: 4096
  max_length: 256
model:
  layers: 3
  width: 128
  heads: 2
  position: rotary
  norm: rms
  qk_norm: plain
  ffn: relu2
  softcap: {logits: 15}
  bias: false
  dropout: 0
train:
  optimizer: muon
  schedule: wsd
  steps: 500
  batch_size: 8
  lr: 3e-3
  beta2: 0.95
  warmup: 0.05
seeds: 3
variants:
  no-rotary: {model.position: learned}
  no-qk-norm: {model.qk_norm: none}
  no-relu2: {model.ffn: gelu}
  no-softcap: {model.softcap.logits: 0}
  no-muon: {train.optimizer: adamw}
  no-wsd: {train.schedule: cosine}
compare: {metric: bits_per_byte, equivalent_within: 0.005}
