# Transfer learning from TFRecords in a bucket: which pretrained backbone, and should it be frozen?
#
# Each record is a tf.train.Example with a JPEG or PNG in `image` and a class number in `label`, as in TensorFlow
# Datasets' CIFAR-10. Name your own files, in a bucket or on this machine:
#   ablate run examples/transfer-tfrecord.yaml --set data.train='gs://MY-BUCKET/cifar10/*train.tfrecord*' \
#     --set data.test='gs://MY-BUCKET/cifar10/*test.tfrecord*'
name: transfer-tfrecord
task: classify
data:
  train: gs://BUCKET/cifar10/*train.tfrecord*
  validation: 0.1
  test: gs://BUCKET/cifar10/*test.tfrecord*
  image: image
  label: label
  labels: [airplane, automobile, bird, cat, deer, dog, frog, horse, ship, truck]
model:
  from: microsoft/resnet-50 # its ImageNet head gives way to a new one, since the labels differ
  freeze: [backbone]
train:
  epochs: 3
  batch_size: 32
  lr: 3e-3
  augment: {crop: 0.6, flip: true}
seeds: 3
variants:
  last-stage: {model.freeze: [embeddings, layers.0-2], train.lr: 3e-4}
  fine-tuned: {model.freeze: [], train.lr: 3e-4}
  resnet-18: {model.from: microsoft/resnet-18}
  vit: {model.from: google/vit-base-patch16-224}
compare: {metric: accuracy, equivalent_within: 0.005}
