find_package(CLI11 REQUIRED)

tidemark_sources(sources)
add_executable(tidemark ${sources})
target_compile_definitions(tidemark PRIVATE TIDEMARK_VERSION="${PROJECT_VERSION}")
target_link_libraries(tidemark PRIVATE tidemark_allocator tidemark_io CLI11::CLI11)
add_dependencies(tidemark tidemark-read-dot)
