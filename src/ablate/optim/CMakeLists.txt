ablate_module(optim ablate_model)
