find_package(utf8proc REQUIRED)
ablate_module(report ablate_stats utf8proc::utf8proc KIND light)
ablate_embed(report page.css)
