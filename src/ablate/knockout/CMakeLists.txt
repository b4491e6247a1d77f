ablate_module(knockout ablate_train ablate_report CUTS m analyses/p)
