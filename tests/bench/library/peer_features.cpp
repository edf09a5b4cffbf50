#include "analysis/buffers/arena.h"
#include "src/io/buffer_csv.h"
#include "src/io/json.h"
#include "tests/bench/library/features.h"
#include "tests/support/rotor_chain.h"

namespace tidemark::bench {

void timeRotorChain(const Stopwatch& watch, const std::filesystem::path& file) {
    const Json given = parseJson(readFile(file, sizeOfFile(file)));
    test::RotorChain chain{given.at("f"),    given.at("b"),    given.at("x"),
                           given.at("xbar"), given.at("ftmp"), given.at("btmp")};
    for (auto* row : {&chain.f, &chain.x, &chain.xbar, &chain.ftmp}) row->push_back(0);
    const auto memoryAt = [&](const Json& budget) { return budget.get<int>() - chain.x[0]; };
    int units = 0;
    for (const Json& result : given.at("results")) units = std::max(units, memoryAt(result.at("budget")));
    watch.timeWithFacts("chain", [&] {
        const ChainSolver solver(chain.stages(), units);
        double misses = solver.solve(memoryAt(given.at("min_feasible_budget")) - 1) ? 1 : 0;
        for (const Json& result : given.at("results")) {
            const int memory = memoryAt(result.at("budget"));
            const auto stretches = solver.solve(memory);
            const auto makespan = stretches ? chain.makespan(*stretches, memory) : std::nullopt;
            misses += makespan && *makespan <= result.at("makespan").get<long>() ? 0 : 1;
        }
        return Facts{{"misses", misses}};
    });
}

void timeBufferList(const Stopwatch& watch, const std::filesystem::path& file) {
    constexpr Bytes capacity = 1 << 20;
    const BufferList list = readBufferCsv(file);
    watch.timeWithFacts("buffers", [&] {
        return Facts{{"misses", placeArena(list.buffers, {.capacity = capacity, .seconds = 60}).height > capacity}};
    });
}

}  // namespace tidemark::bench
