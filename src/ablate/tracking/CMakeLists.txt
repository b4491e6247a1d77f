ablate_module(tracking ablate_runtime ablate_io)
ablate_embed(tracking wandb_client.py)
