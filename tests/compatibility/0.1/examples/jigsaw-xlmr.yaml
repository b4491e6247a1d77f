# XLM-R finds toxic comments, with the settings of jigsaw-bert.yaml.
#
# The data is train.csv of Kaggle's Jigsaw Toxic Comment Classification Challenge. Put it in data/jigsaw beside this
# file, or give its absolute path:
#   ablate run examples/jigsaw-xlmr.yaml --set data.train=$HOME/jigsaw/train.csv
name: jigsaw-xlmr
task: classify
data:
  train: data/jigsaw/train.csv
  validation: 0.2 # stratified
  text: comment_text
  label: toxic
  max_length: 224
model:
  from: FacebookAI/xlm-roberta-base
  head: {dropout: 0.3, one_logit: true} # on the pooled output
train:
  epochs: 1
  batch_size: 32
  lr: 3e-5
  weight_decay: 0.001
  select: roc_auc # keeps the best evaluation's model; there is one each epoch, or set evaluate_every
seeds: 1
compare: {metric: roc_auc}
