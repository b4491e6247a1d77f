find_package(utf8proc REQUIRED)
find_package(yaml-cpp REQUIRED)
ablate_module(study ablate_train ablate_report utf8proc::utf8proc yaml-cpp::yaml-cpp)
