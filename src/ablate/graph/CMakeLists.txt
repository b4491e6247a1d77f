ablate_module(graph ablate_base)
