# The header alone: the package's target would compile in TLS and compression, which are not used.
find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)
ablate_module(server ablate_cloud)
ablate_embed(server openapi.json dashboard/index.html dashboard/dashboard.js dashboard/elements.js dashboard/dashboard.css)
target_include_directories(ablate_server SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR})
set_source_files_properties(api.cpp PROPERTIES COMPILE_DEFINITIONS ABLATE_VERSION="${PROJECT_VERSION}")
# Replies are shared between readers, so it is built for a short compile and not for speed.
target_compile_options(ablate_server PRIVATE -O0)
