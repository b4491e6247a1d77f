ablate_module(tasks ablate_models ablate_stats)
