add_executable(tidemark-window main.cpp)
target_link_libraries(tidemark-window PRIVATE tidemark_allocator tidemark_ui)
target_compile_definitions(tidemark-window PRIVATE TIDEMARK_VERSION="${PROJECT_VERSION}")
qt_add_resources(tidemark-window icons PREFIX /icons BASE ${PROJECT_SOURCE_DIR}/resources/icons
    FILES ${PROJECT_SOURCE_DIR}/resources/icons/tidemark.svg)
add_dependencies(tidemark tidemark-window)

# The window looks for its samples at the same place in a build folder as in an installation.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/tidemark)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/resources/samples ${PROJECT_BINARY_DIR}/share/tidemark/samples SYMBOLIC)
