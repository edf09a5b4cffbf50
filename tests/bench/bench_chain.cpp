// Solves chains with known optimal makespans: bench_chain CHAIN.json...
#include <fmt/core.h>

#include <ctime>
#include <fstream>
#include <nlohmann/json.hpp>

#include "tests/support/rotor_chain.h"

namespace {

/// Whether every makespan is matched, and nothing fits below the least feasible budget.
bool solveChainFile(const char* path) {
    const auto file = nlohmann::json::parse(std::ifstream(path));
    tidemark::test::RotorChain chain{file.at("f"),    file.at("b"),    file.at("x"),
                                     file.at("xbar"), file.at("ftmp"), file.at("btmp")};
    for (auto* row : {&chain.f, &chain.x, &chain.xbar, &chain.ftmp}) row->push_back(0);
    int units = 0;
    for (const auto& result : file.at("results")) units = std::max(units, result.at("budget").get<int>() - chain.x[0]);

    const std::clock_t start = std::clock();
    const tidemark::ChainSolver solver(chain.stages(), units);
    int matched = 0;
    for (const auto& result : file.at("results")) {
        const int memory = result.at("budget").get<int>() - chain.x[0];
        const auto stretches = solver.solve(memory);
        const auto makespan = stretches ? chain.makespan(*stretches, memory) : std::nullopt;
        matched += makespan && *makespan <= result.at("makespan").get<long>();
    }
    const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    fmt::print("{}: {} stages, {} units, {} of {} makespans matched, {:.3f} CPU s\n", path, chain.loss(), units,
               matched, file.at("results").size(), seconds);
    return matched == file.at("results").size() &&
           !solver.solve(file.at("min_feasible_budget").get<int>() - chain.x[0] - 1);
}

}  // namespace

int main(int argc, char** argv) try {
    int misses = 0;
    for (int index = 1; index < argc; ++index) misses += !solveChainFile(argv[index]);
    return misses == 0 && argc > 1 ? 0 : 1;
} catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 2;
}
