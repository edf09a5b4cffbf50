add_executable(fuzz_readers fuzz_readers.cpp)
target_compile_definitions(fuzz_readers PRIVATE TIDEMARK_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(fuzz_readers PRIVATE tidemark_io)
target_link_options(fuzz_readers PRIVATE -fsanitize=fuzzer)
