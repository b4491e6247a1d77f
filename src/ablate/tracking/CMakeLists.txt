find_package(Crc32c REQUIRED)
ablate_module(tracking ablate_runtime ablate_io Crc32c::crc32c)
ablate_embed(tracking wandb_client.py)
