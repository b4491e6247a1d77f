find_package(CLI11 REQUIRED)
find_package(mimalloc REQUIRED)
ablate_module(cli ablate_server CLI11::CLI11 KIND unoptimized CUTS j s)
ablate_embed(cli completion/ablate.bash completion/ablate.fish completion/ablate.zsh)
# The only user of CLI11, which is slow to compile.
set_source_files_properties(command.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS ABLATE_VERSION="${PROJECT_VERSION}")

add_executable(ablate main.cpp allocator.cpp)
target_link_libraries(ablate PRIVATE ablate_cli mimalloc)
# Of the copies of a template, the linker keeps the first on its command line, which must not be an unoptimized one.
get_property(optimized GLOBAL PROPERTY ABLATE_OPTIMIZED_ARCHIVES)
target_link_options(ablate PRIVATE ${optimized})
# So that a build, too, runs from a copy beside its libraries, which is how it is shipped to a TPU.
set_target_properties(ablate PROPERTIES BUILD_RPATH "$ORIGIN/../lib/ablate")
set_target_properties(ablate_arrow PROPERTIES BUILD_RPATH "$ORIGIN")
# As in an installation: a study's `command` imports the package from there, and it travels with the program.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ablate)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python ${PROJECT_BINARY_DIR}/lib/ablate/python SYMBOLIC)
