# How many of BERT's 12 layers does it need to tell six emotions apart, and which?
#
# The data is the emotion set (Saravia et al. 2018), dair-ai/emotion on huggingface.co, as JSON Lines with the fields
# text and label. Put it in data/emotion beside this file, or give its absolute paths:
#   ablate run examples/emotion-layers.yaml --set data.train=$HOME/emotion/train.jsonl \
#     --set data.validation=$HOME/emotion/validation.jsonl --set data.test=$HOME/emotion/test.jsonl
name: emotion-layers
task: classify
data:
  train: data/emotion/train.jsonl
  validation: data/emotion/validation.jsonl
  test: data/emotion/test.jsonl
  max_length: 96
model: {from: google-bert/bert-base-uncased}
train: {epochs: 2, batch_size: 32, lr: 5e-5}
seeds: 3
variants:
  bottom-6: {model.layers: 6}
  bottom-2: {model.layers: 2}
  top-6: {model.remove: [layers.0-5]}
  every-other: {model.remove: [layers.1, layers.3, layers.5, layers.7, layers.9, layers.11]}
compare: {metric: accuracy, equivalent_within: 0.01}
