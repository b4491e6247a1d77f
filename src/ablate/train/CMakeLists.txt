ablate_module(train ablate_infer ablate_tracking CUTS f p)
