# Your own PyTorch script, for each variant and seed. It needs `pip install torch`.
#   ablate run examples/own-script/pytorch.yaml
name: own-script
command: [python3, train.py, --seed, "{seed}", --config, "{config}", --out, "{out}"]
params: {lr: 3e-3, epochs: 3, width: 32, positions: true, gate: false}
variants:
  no-positions: {params.positions: false}
  gated: {params.gate: true}
seeds: 3
compare: {metric: accuracy, higher_is_better: true}
