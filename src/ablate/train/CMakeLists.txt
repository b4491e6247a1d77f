ablate_module(train ablate_infer ablate_optim ablate_tracking CUTS f p)
