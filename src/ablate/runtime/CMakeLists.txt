# The PJRT header comes with the CPU plugin's wheel.
set(cache "$ENV{HOME}/.cache/ablate")
if(DEFINED ENV{ABLATE_CACHE})
  set(cache "$ENV{ABLATE_CACHE}")
elseif(DEFINED ENV{XDG_CACHE_HOME})
  set(cache "$ENV{XDG_CACHE_HOME}/ablate")
endif()
find_path(PJRT_INCLUDE pjrt_c_api.h REQUIRED NO_DEFAULT_PATH
  PATHS ${ABLATE_PJRT_INCLUDE} ${cache}/plugins/cpu/xla_plugins/xla_cpu_pjrt/include)

ablate_module(runtime ablate_kernels ${CMAKE_DL_LIBS} CUTS h)
target_include_directories(ablate_runtime SYSTEM PRIVATE ${PJRT_INCLUDE})
