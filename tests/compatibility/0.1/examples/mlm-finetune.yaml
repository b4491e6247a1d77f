# Stage two of two: each variant and seed starts from its namesake in mlm-pretrain.yaml, which is trained first if it
# is missing. The intervals thus include the variance of pretraining.
#
# The data is SST-2 (Socher et al. 2013), train.tsv and dev.tsv from gluebenchmark.com. Put them in data/sst2 beside
# this file, or give their absolute paths:
#   ablate run examples/mlm-finetune.yaml --set data.train=$HOME/sst2/train.tsv --set data.test=$HOME/sst2/dev.tsv
name: mlm-finetune
task: classify
data:
  train: data/sst2/train.tsv
  validation: 0.05
  test: data/sst2/dev.tsv
  text: sentence
  max_length: 64
model:
  from: {study: mlm-pretrain.yaml}
train: {epochs: 2, batch_size: 64, lr: 3e-4}
seeds: 3
variants:
  rotary: {}
  span-masking: {}
compare: {metric: accuracy}
