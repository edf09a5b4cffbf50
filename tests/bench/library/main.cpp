// The library's part of the benchmark, which suite/ drives and tabulates.
#include <fmt/core.h>

#include "tests/bench/library/features.h"

int main(int argc, char** argv) try {
    using namespace tidemark::bench;
    if (argc != 5) {
        fmt::print(stderr, "usage: bench_library model|chain|buffers FILE FEATURE-PATTERN LIMIT-SECONDS\n");
        return 2;
    }
    const std::map<std::string, decltype(&timeModel)> kinds{
        {"model", timeModel}, {"chain", timeRotorChain}, {"buffers", timeBufferList}};
    kinds.at(argv[1])(Stopwatch(argv[3], std::stoi(argv[4])), argv[2]);
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
}
