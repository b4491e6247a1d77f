# Do SwiGLU and rotary positions still pay as a language model grows? Each size is wider and sees more tokens than the
# one before, and the report says how much more compute the baseline needs to match each variant.
#
# The data is the test split of WikiText-2 (Merity et al. 2016), Salesforce/wikitext on huggingface.co. Put it in
# data/wikitext2 beside this file, or give its absolute path with --set data.train=...
name: scaling
task: causal_lm
data:
  train: data/wikitext2/test.txt
  validation: 0.02
  test: 0.04 # the tail
  vocabulary: 512
  max_length: 64
model: {layers: 2, dropout: 0}
train: {batch_size: 8, lr: 4e-3}
seeds: 3
across:
  size:
    XS: {model.width: 32, model.heads: 1, train.tokens: 400k}
    S: {model.width: 48, model.heads: 2, train.tokens: 600k}
    M: {model.width: 64, model.heads: 2, train.tokens: 900k}
    L: {model.width: 96, model.heads: 3, train.tokens: 1.4M}
variants:
  swiglu: {model.ffn: swiglu, match: parameters}
  rotary: {model.position: rotary}
references: [ngram]
compare: {metric: loss}
