// Times a change of setup on each model file, and the largest-batch search on those with symbolic sizes.
#include <fmt/core.h>

#include <ctime>
#include <functional>

#include "analysis/advice/advice.h"
#include "analysis/advice/fit.h"
#include "analysis/checkpoint/budget.h"
#include "analysis/checkpoint/quick_plans.h"
#include "analysis/memory/evaluation.h"
#include "analysis/support/error.h"
#include "src/io/model_file.h"
#include "src/io/setup_options.h"

namespace tidemark {
namespace {

/// The least CPU time of some runs, in milliseconds.
double leastMilliseconds(int runs, const std::function<void()>& work) {
    double least = 1e18;
    for (int run = 0; run < runs; ++run) {
        const std::clock_t start = std::clock();
        work();
        least = std::min(least, 1e3 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
    }
    return least;
}

void report(const std::string& what, int runs, const std::function<void()>& work) {
    try {
        fmt::print("{:>9.1f} ms  {}\n", leastMilliseconds(runs, work), what);
    } catch (const InputError& error) {
        fmt::print("{:>12}  {}: {}\n", "refused", what, error.what());
    }
}

/// Each builds the step, its stages and its headroom, and evaluates a plan carried over from the setup before.
void timeSetups(const std::shared_ptr<const Graph>& graph) {
    const Step before = buildStep(graph, parseSetup({}));
    const Stages stages = findStages(before);
    const Plan plan = namePlan(before, recomputeFirstStages(before, stages, static_cast<int>(stages.size())));
    for (const SetupOptions& options : std::initializer_list<SetupOptions>{
             {},
             {{"mode", "inference"}},
             {{"optimizer", "adamw-for-loop"}},
             {{"optimizer", "adafactor"}},
             {{"precision", "autocast-fp16"}},
             {{"precision", "bf16-master"}, {"accumulate", "8"}},
             {{"freeze", "_proj"}, {"frozen-weights", "4bit"}},
             {{"shard", "ddp"}, {"ranks", "8"}},
             {{"shard", "zero3"}, {"ranks", "64"}},
             {{"loss-chunks", "16"}},
         }) {
        const Setup setup = parseSetup(options);
        report(describe(setup), 5, [&] {
            const Step step = buildStep(graph, setup);
            findStages(step);
            headroomOf(step);
            evaluate(step, bindWhatFits(step, plan));
        });
    }
}

void timeSearches(const std::shared_ptr<const Graph>& graph) {
    for (const SetupOptions& options : std::initializer_list<SetupOptions>{
             {{"shard", "zero3"}, {"ranks", "64"}},
             {{"device", "b200"}, {"freeze", "_proj"}, {"frozen-weights", "4bit"}, {"loss-chunks", "8"}},
         }) {
        const Setup setup = parseSetup(options);
        for (const std::string label : {"batch", "sequence"}) {
            report(fmt::format("largest {}: {}", label, describe(setup)), 3,
                   [&] { largestThatFits(buildStep(graph, setup), {label}); });
        }
    }
    report("advice", 1, [&] { advise(buildStep(graph, parseSetup({})), {}); });
}

}  // namespace
}  // namespace tidemark

int main(int argc, char** argv) {
    try {
        for (int i = 1; i < argc; ++i) {
            const auto graph = tidemark::readModel(argv[i]);
            fmt::print("{}: {} operators\n", graph->name, graph->ops.size());
            tidemark::timeSetups(graph);
            if (!graph->symbols.empty()) tidemark::timeSearches(graph);
        }
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
        return 1;
    }
}
