ablate_module(model ablate_runtime ablate_data ablate_io CUTS p pretrained/f)
