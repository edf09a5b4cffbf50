find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)
find_library(csv_library csv REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)

# The device table is compiled in, so that the command works wherever it is copied.
set(device_table ${PROJECT_SOURCE_DIR}/resources/devices/devices.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${device_table})
file(READ ${device_table} devices)
file(CONFIGURE OUTPUT generated/devices.inc CONTENT "R\"json(@devices@)json\"\n" @ONLY)

tidemark_sources(sources)
add_library(tidemark_io STATIC ${sources})
target_include_directories(tidemark_io PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(tidemark_io PUBLIC tidemark_analysis nlohmann_json::nlohmann_json PkgConfig::libzip PRIVATE ZLIB::ZLIB)
target_link_libraries(tidemark_io PRIVATE ${csv_library})
