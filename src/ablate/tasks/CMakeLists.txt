ablate_module(tasks ablate_model ablate_stats)
