# The header alone: the package's target would compile in TLS and compression, which are not used.
find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)
ablate_module(server ablate_cloud)
target_include_directories(ablate_server SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR})
# It waits for files and the network, so it is built for a short compile and not for speed.
target_compile_options(ablate_server PRIVATE -O0)
