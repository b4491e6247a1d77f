find_package(CLI11 REQUIRED)
find_package(mimalloc REQUIRED)
ablate_module(cli ablate_server CLI11::CLI11)
ablate_embed(cli completion/ablate.bash completion/ablate.fish completion/ablate.zsh)
# Parsing a command line needs no speed, and CLI11 is slow to optimize. Not -O0: the linker would give the whole program
# these files' copies of the standard library's templates.
set_source_files_properties(command.cpp cloud_commands.cpp cloud_flags.cpp image_commands.cpp job_commands.cpp
                            storage_commands.cpp tpu_commands.cpp worker_commands.cpp PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS ABLATE_VERSION="${PROJECT_VERSION}")

add_executable(ablate main.cpp allocator.cpp)
target_link_libraries(ablate PRIVATE ablate_cli mimalloc)
# So that a build, too, runs from a copy beside its libraries, which is how it is shipped to a TPU.
set_target_properties(ablate PROPERTIES BUILD_RPATH "$ORIGIN/../lib/ablate")
set_target_properties(ablate_arrow PROPERTIES BUILD_RPATH "$ORIGIN")
