# Do the same parts of a small classifier matter on three data sets? Each gets its own baseline, and the table has a
# column for each, and their average.
#
# Put the data in data/ beside this file:
#   emotion/{train,validation,test}.jsonl   dair-ai/emotion (Saravia et al. 2018)
#   sst2/{train,dev}.tsv                    GLUE's SST-2 (Socher et al. 2013)
#   banking77/{train,test}.csv              PolyAI's BANKING77 (Casanueva et al. 2020)
name: across-datasets
task: classify
data: {text: text, label: label, max_length: 64}
model: {layers: 2, width: 64, heads: 4}
train: {epochs: 3, batch_size: 64, lr: 2e-3}
seeds: 5
across:
  dataset:
    emotion:
      data: {train: data/emotion/train.jsonl, validation: data/emotion/validation.jsonl, test: data/emotion/test.jsonl}
    sst2:
      data: {train: data/sst2/train.tsv, validation: 0.02, test: data/sst2/dev.tsv, text: sentence}
      train.epochs: 1
    banking77:
      data: {train: data/banking77/train.csv, validation: 0.1, test: data/banking77/test.csv, label: category}
      train.epochs: 6
variants:
  no-positions: {model.position: none}
  average: {model.mixing: average}
  no-ffn: {model.remove: [layers.*.ffn]}
  swiglu: {model.ffn: swiglu, match: parameters}
references: [commonest, bag_of_words]
compare: {metric: accuracy, equivalent_within: 0.01}
