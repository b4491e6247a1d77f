# What include/ablate declares.
ablate_module(library ablate_study KIND light)
# A program that adds this repository as a subdirectory, or finds it installed, uses the same name.
add_library(ablate::ablate ALIAS ablate_library)
