# A script that uses Transformers' Trainer. It needs `pip install -r examples/own-script/requirements.txt`.
#   ablate run examples/own-script/trainer.yaml
name: own-trainer
command: [python3, trainer.py, --seed, "{seed}", --config, "{config}", --out, "{out}"]
params:
  bert: {hidden_size: 32, intermediate_size: 64, num_hidden_layers: 1, num_attention_heads: 4, hidden_dropout_prob: 0.1}
  trainer: {num_train_epochs: 3, per_device_train_batch_size: 32, learning_rate: 3e-3}
variants:
  no-dropout: {params.bert.hidden_dropout_prob: 0}
tune: {params.trainer.learning_rate: [1e-3, 3e-3, 1e-2]}
seeds: 3
compare: {metric: accuracy, higher_is_better: true}
