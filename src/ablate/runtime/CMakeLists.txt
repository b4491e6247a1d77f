# The PJRT header comes with the CPU plugin's wheel.
set(cache "$ENV{HOME}/.cache/ablate")
if(DEFINED ENV{ABLATE_CACHE})
  set(cache "$ENV{ABLATE_CACHE}")
elseif(DEFINED ENV{XDG_CACHE_HOME})
  set(cache "$ENV{XDG_CACHE_HOME}/ablate")
endif()
find_path(PJRT_INCLUDE pjrt_c_api.h REQUIRED NO_DEFAULT_PATH
  PATHS ${ABLATE_PJRT_INCLUDE} ${cache}/plugins/cpu/xla_plugins/xla_cpu_pjrt/include)

ablate_module(runtime ablate_kernels ${CMAKE_DL_LIBS})
target_include_directories(ablate_runtime SYSTEM PRIVATE ${PJRT_INCLUDE})

# For the tests: the CPU plugin, posing as an accelerator's.
if(BUILD_TESTING)
  foreach(platform gpu tpu)
    add_library(posing_${platform} MODULE ${PROJECT_SOURCE_DIR}/tests/runtime/posing_plugin.cpp)
    set_target_properties(posing_${platform} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
    target_link_libraries(posing_${platform} PRIVATE ablate_options ${CMAKE_DL_LIBS})
    target_include_directories(posing_${platform} SYSTEM PRIVATE ${PJRT_INCLUDE})
    target_compile_definitions(posing_${platform} PRIVATE POSING_KIND="posing ${platform}"
                               POSING_CPU_PLUGIN="${PJRT_INCLUDE}/../xla_cpu_pjrt.so")
  endforeach()
endif()
