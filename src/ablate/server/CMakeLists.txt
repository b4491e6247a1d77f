# The header alone: the package's target would compile in TLS and compression, which are not used.
find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)
# Replies are shared between readers, so it is built for a short compile and not for speed.
ablate_module(server ablate_cloud KIND unoptimized)
ablate_embed(server openapi.json dashboard/index.html dashboard/dashboard.js dashboard/elements.js dashboard/results.js
             dashboard/dashboard.css)
target_include_directories(ablate_server SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR})
target_compile_definitions(ablate_server PRIVATE ABLATE_VERSION="${PROJECT_VERSION}")
ablate_alone(listener.cpp)
