# The library programs of release 0.1, against today's headers.
foreach(example run_study own_block own_loop)
  add_executable(${example}_0.1 0.1/examples/library/${example}.cpp)
  target_compile_options(${example}_0.1 PRIVATE -O0)
  target_link_libraries(${example}_0.1 PRIVATE ablate::ablate)
endforeach()
