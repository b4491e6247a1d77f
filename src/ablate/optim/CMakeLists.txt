ablate_module(optim ablate_models)
