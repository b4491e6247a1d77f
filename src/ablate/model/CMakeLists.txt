ablate_module(model ablate_nn ablate_data ablate_io CUTS n)
