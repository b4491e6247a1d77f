# Stage one of two: a small masked language model, in three variants. mlm-finetune.yaml runs this when it needs to.
#
# The data is any long plain text, such as WikiText-2 (Merity et al. 2016), Salesforce/wikitext on huggingface.co. Put
# it in data/wikitext2 beside this file, or change data.train below. To run this stage alone on another file:
#   ablate run examples/mlm-pretrain.yaml --set data.train=$HOME/wikitext2/train.txt
name: mlm-pretrain
task: masked_lm
data:
  train: data/wikitext2/train.txt
  validation: 0.05
  max_length: 64
  vocabulary: 4000
model: {layers: 2, width: 128, heads: 4}
train: {epochs: 20, batch_size: 64, lr: 1e-3}
seeds: 3
variants:
  rotary: {model.position: rotary}
  span-masking: {train.masking.unit: span}
