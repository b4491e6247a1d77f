# A synthetic task that needs no download. In a text such as C2CkCA2Am2A the digit says which capital is the label,
# the first or the second. So a model must know where the letters stand, and must relate one token to another.
name: demo
task: classify
data: {synthetic: order}
model: {layers: 2, width: 32, heads: 4, dropout: 0}
train: {steps: 250, batch_size: 32, lr: 3e-3}
seeds: 3
variants:
  no-positions: {model.position: none}
  no-attention: {model.remove: [layers.*.attention]}
knockouts:
  heads: {each: layers.*.heads.*, with: resample, metric: accuracy}
compare: {metric: accuracy, equivalent_within: 0.01}
