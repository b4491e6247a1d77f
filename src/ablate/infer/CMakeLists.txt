ablate_module(infer ablate_tasks)
