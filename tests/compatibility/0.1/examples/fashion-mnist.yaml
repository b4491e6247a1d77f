# Which parts of a small ViT matter on Fashion-MNIST (Xiao et al. 2017), and how does it compare with a ResNet?
#
# The paths are those of `apt-get install dataset-fashion-mnist`. For a copy of the four files elsewhere:
#   ablate run examples/fashion-mnist.yaml --set data.train=$HOME/train-images-idx3-ubyte.gz --set data.test=...
name: fashion-mnist
task: classify
data:
  train: /usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz # the labels are in the file beside it
  validation: 0.05
  test: /usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz
  image: image
  labels: [top, trouser, pullover, dress, coat, sandal, shirt, sneaker, bag, boot]
model:
  layers: 3
  width: 64
  heads: 4
  ffn_width: 128
  dropout: 0
  image: {patch: 7} # 16 patches and the class token
train: {epochs: 4, batch_size: 128, lr: 3e-3}
seeds: 3
variants:
  no-positions: {model.position: none}
  mean-pooling: {model.image.class_token: false}
  average-mixing: {model.mixing: average}
  flipped: {train.augment.flip: true}
  resnet: {model.backbone: resnet-18, model.resnet: {stem_width: 16, depths: [1, 1], widths: [32, 64]}}
knockouts:
  heads: {each: layers.*.heads.*, with: [mean]}
compare: {metric: accuracy, equivalent_within: 0.005}
