find_package(utf8proc REQUIRED)
find_package(yaml-cpp REQUIRED)
ablate_module(study ablate_knockout utf8proc::utf8proc yaml-cpp::yaml-cpp)
set_source_files_properties(provenance.cpp PROPERTIES COMPILE_DEFINITIONS ABLATE_VERSION="${PROJECT_VERSION}")
