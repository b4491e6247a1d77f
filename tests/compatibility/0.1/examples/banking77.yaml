# BERT sorts banking queries into 77 intents.
#
# The data is train.csv and test.csv of BANKING77 (Casanueva et al. 2020), in the folder banking_data of
# github.com/PolyAI-LDN/task-specific-datasets. Put them in data/banking77 beside this file, or give their absolute paths:
#   ablate run examples/banking77.yaml --set data.train=$HOME/banking/train.csv --set data.test=$HOME/banking/test.csv
name: banking77
task: classify
data:
  train: data/banking77/train.csv
  validation: 0.1
  test: data/banking77/test.csv
  text: text
  label: category
  max_length: 128
model: {from: google-bert/bert-base-uncased}
train: {epochs: 5, batch_size: 32, lr: 5e-5}
seeds: 1
compare: {metric: f1_weighted}
