# For own_block.cpp, which registers these blocks. The task is that of ../demo.yaml.
name: own-block
task: classify
data: {synthetic: order}
model: {layers: 2, width: 32, heads: 4, dropout: 0}
train: {steps: 250, batch_size: 32, lr: 3e-3}
seeds: 3
variants:
  squared-relu: {model.blocks.ffn: squared_relu}
  sigmoid-attention: {model.blocks.attention: sigmoid_attention}
compare: {metric: accuracy, equivalent_within: 0.01}
