ablate_module(train ablate_model ablate_stats)
