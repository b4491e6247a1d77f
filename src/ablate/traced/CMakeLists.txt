ablate_module(traced ablate_runtime KIND light)
