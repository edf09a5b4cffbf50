find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

tidemark_sources(sources)
add_library(tidemark_analysis STATIC ${sources})
target_include_directories(tidemark_analysis PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tidemark_analysis PUBLIC fmt::fmt Threads::Threads)
