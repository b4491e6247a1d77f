# Three ideas in PyTorch, from ideas.py beside this file. It needs no download, and a python3 that has PyTorch.
# The task is recall: after pairs such as k3 v1 k0 v4, each key comes again, and the model must give its value.
name: own-block
task: causal_lm
data: {synthetic: recall, recall.pairs: 4, max_length: 24, vocabulary: 32, examples: 12000}
model: {layers: 2, width: 32, heads: 2, position: rotary, norm: rms, bias: false, dropout: 0, init_std: 0.05}
train: {steps: 300, batch_size: 32, optimizer: muon, lr: 5e-3, schedule: wsd, warmup: 20, evaluate_every: 100}
seeds: 3
variants:
  mine: {model.blocks.ffn: ideas.py:MyFfn, match: parameters}
  conv: {model.insert: [{at: layers.*.attention.input, block: ideas.py:ShortConv, args: {kernel: 4}}]}
  gate: {model.insert: [{at: layers.*.attention.heads, block: ideas.py:HeadGate}]}
compare: {metric: accuracy}
