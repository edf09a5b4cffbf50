find_package(nlohmann_json REQUIRED)
find_package(simdjson REQUIRED GLOBAL)
find_package(tsl-robin-map REQUIRED GLOBAL)
find_package(ZLIB REQUIRED)
find_library(csv_library csv REQUIRED)
find_path(CSV_INCLUDE_DIR csv.h REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(cgraph REQUIRED IMPORTED_TARGET libcgraph)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_path(BOOST_INCLUDE_DIR boost/interprocess/mapped_region.hpp REQUIRED)

# The device table is compiled in, so that the command works wherever it is copied.
set(device_table ${PROJECT_SOURCE_DIR}/resources/devices/devices.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${device_table})
file(READ ${device_table} devices)
file(CONFIGURE OUTPUT generated/devices.inc CONTENT "R\"json(@devices@)json\"\n" @ONLY)

tidemark_sources(sources)
list(FILTER sources EXCLUDE REGEX /dot_reader/)
add_library(tidemark_io STATIC ${sources})
target_include_directories(tidemark_io PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(tidemark_io PUBLIC tidemark_platform nlohmann_json::nlohmann_json simdjson::simdjson
    tsl::robin_map PkgConfig::libzip)
target_link_libraries(tidemark_io PRIVATE ZLIB::ZLIB ${csv_library})
target_include_directories(tidemark_io SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR} ${BOOST_INCLUDE_DIR} ${CSV_INCLUDE_DIR})

add_executable(tidemark-read-dot dot_reader/main.cpp)
target_link_libraries(tidemark-read-dot PRIVATE tidemark_allocator tidemark_io PkgConfig::cgraph)
