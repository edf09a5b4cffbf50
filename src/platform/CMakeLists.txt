pkg_check_modules(libuv REQUIRED IMPORTED_TARGET libuv)

tidemark_sources(sources)
add_library(tidemark_platform STATIC ${sources})
target_link_libraries(tidemark_platform PUBLIC tidemark_analysis PRIVATE PkgConfig::libuv)
