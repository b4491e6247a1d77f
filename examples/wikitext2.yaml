# Does a language model with a context of 1,024 tokens learn faster with rotary positions than with learned ones?
# It is sized for a few minutes on two cores, and sees about half of the text once. With more time, raise train.steps.
#
# The data is any long plain text, such as the test split of WikiText-2 (Merity et al. 2016), Salesforce/wikitext on
# huggingface.co. Put it in data/wikitext2 beside this file, or give its absolute path:
#   ablate run examples/wikitext2.yaml --set data.train=$HOME/wikitext2/test.txt
name: wikitext2
task: causal_lm
data:
  train: data/wikitext2/test.txt
  validation: 0.02
  test: 0.04 # the tail
  max_length: 1024
model: {layers: 2, width: 128, heads: 2, dropout: 0}
train: {steps: 140, batch_size: 1, lr: 3e-3}
seeds: 3
variants:
  rotary: {model.position: rotary}
compare: {metric: loss, equivalent_within: 0.01}
