ablate_module(train ablate_model ablate_stats ablate_tracking CUTS f p)
