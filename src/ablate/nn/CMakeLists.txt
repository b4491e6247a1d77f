ablate_module(nn ablate_runtime)
