ablate_module(io ablate_base)
