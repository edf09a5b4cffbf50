pkg_check_modules(graphviz REQUIRED IMPORTED_TARGET libgvc libcgraph)

# Graphviz is not thread-safe, cannot be cancelled and may exit the process, so only this helper links it.
add_executable(tidemark-layout helper/main.cpp)
target_include_directories(tidemark-layout PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tidemark-layout PRIVATE PkgConfig::graphviz)

file(GLOB sources CONFIGURE_DEPENDS *.cpp *.h)
add_library(tidemark_layout STATIC ${sources})
target_link_libraries(tidemark_layout PUBLIC tidemark_platform)
add_dependencies(tidemark_layout tidemark-layout)
