// Times each analysis in CPU milliseconds: bench_profile [MODEL | BUFFERS.csv | OPERATORS]...
// A number stands for a random model of about that many operators. A CSV is fitted into 1 MiB.
#include <fmt/core.h>

#include <ctime>

#include "analysis/buffers/copies.h"
#include "analysis/buffers/patterns.h"
#include "analysis/buffers/pool.h"
#include "analysis/buffers/reuse.h"
#include "analysis/parallel/concurrency.h"
#include "analysis/parallel/loops.h"
#include "analysis/parallel/pipeline.h"
#include "analysis/parallel/workers.h"
#include "analysis/support/text.h"
#include "analysis/timing/fusion.h"
#include "analysis/timing/utilisation.h"
#include "src/io/buffer_csv.h"
#include "src/io/devices.h"
#include "src/io/model_file.h"
#include "tests/support/toy_model.h"

namespace tidemark {
namespace {

template <class Work>
auto timed(std::string_view name, Work work) {
    const std::clock_t start = std::clock();
    auto result = work();
    fmt::print("  {:<22}{:>9.1f}\n", name, 1e3 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
    return result;
}

void timeAnalyses(std::shared_ptr<const Graph> graph) {
    const Step step = buildStep(std::move(graph), defaultSetup());
    const Evaluation evaluation = evaluate(step, BoundPlan());
    fmt::print("{}: {} operators, {} kernels\n", step.graph->name, step.graph->ops.size(), step.kernels.size());
    const Uses uses = timed("uses", [&] { return Uses(step, evaluation.schedule); });
    const TaskGraph tasks = timed("dependencies", [&] { return buildTaskGraph(uses); });
    const Slack slack = timed("critical path", [&] { return slackOf(tasks); });
    timed("bottlenecks", [&] { return rankBottlenecks(*step.graph, bottlenecksOf(uses, slack), Grouping::Operator); });
    timed("cache model", [&] { return cacheHitShare(uses, step.setup.device.cacheBytes); });
    timed("fusions", [&] { return suggestFusions(uses); });
    timed("levels", [&] { return concurrencyOf(tasks); });
    timed("loops", [&] { return findLoops(step); });
    const WorkerSchedule listed = timed("list schedule", [&] { return scheduleWorkers(tasks, 4); });
    timed("work stealing", [&] { return scheduleWorkers(tasks, 4, Scheduler::WorkStealing); });
    timed("parallel peak", [&] { return parallelPeak(uses, listed); });
    timed("pipeline", [&] { return splitPipeline(uses, 4); });
    timed("patterns", [&] { return allocationPatterns(uses); });
    timed("in-place reuse", [&] { return findInPlaceReuse(uses); });
    timed("views and copies", [&] { return viewsAndCopies(uses); });
    timed("caching allocator", [&] { return simulatePool(step, evaluation.schedule); });
    const Arena arena = timed(
        "arena", [&] { return placeArena(buffersOf(evaluation.schedule), defaultArenaOptions(step.setup.device)); });
    fmt::print("  the arena is {:.3f}% above its lower bound\n", 100 * arena.gap());
}

void timeFitting(const std::filesystem::path& file) {
    constexpr Bytes capacity = 1 << 20;
    const BufferList list = readBufferCsv(file);
    const Arena arena = timed(file.filename().string(),
                              [&] { return placeArena(list.buffers, {.capacity = capacity, .seconds = 60}); });
    if (arena.height > capacity) fmt::print("  it does not fit\n");
}

}  // namespace
}  // namespace tidemark

int main(int argc, char** argv) try {
    for (const std::string& argument : std::vector<std::string>(argv + 1, argv + argc)) {
        if (const auto operators = tidemark::parseNumber<int>(argument)) {
            tidemark::timeAnalyses(tidemark::test::randomModel(0, *operators * 10 / 18));
        } else if (argument.ends_with(".csv")) {
            tidemark::timeFitting(argument);
        } else {
            tidemark::timeAnalyses(tidemark::readModel(argument));
        }
    }
    return 0;
} catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 2;
}
