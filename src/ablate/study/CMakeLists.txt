find_package(utf8proc REQUIRED)
find_package(yaml-cpp REQUIRED)
# Nothing in it loops over tokens or weights.
ablate_module(study ablate_evaluation ablate_knockout ablate_references utf8proc::utf8proc yaml-cpp::yaml-cpp KIND light CUTS variants/v)
target_compile_definitions(ablate_study PRIVATE ABLATE_VERSION="${PROJECT_VERSION}")
