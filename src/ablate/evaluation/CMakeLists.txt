ablate_module(evaluation ablate_infer ablate_report KIND light)
