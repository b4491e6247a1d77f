ablate_module(models ablate_nn ablate_data ablate_io CUTS n)
