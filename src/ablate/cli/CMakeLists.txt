find_package(CLI11 REQUIRED)
ablate_module(cli ablate_study CLI11::CLI11)
# Parsing a command line needs no speed, and CLI11 is slow to optimize.
set_source_files_properties(command.cpp PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS ABLATE_VERSION="${PROJECT_VERSION}")

add_executable(ablate main.cpp)
target_link_libraries(ablate PRIVATE ablate_cli)
