ablate_module(nn ablate_traced)
