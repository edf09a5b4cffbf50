// Times reading, building, simulating and planning: bench_planner MODEL...
#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>

#include "analysis/checkpoint/frontier.h"
#include "analysis/memory/evaluation.h"
#include "src/io/devices.h"
#include "src/io/model_file.h"

namespace tidemark {
namespace {

template <class Work>
auto timed(std::string_view what, Work work) {
    const auto start = std::chrono::steady_clock::now();
    auto result = work();
    fmt::print("  {:<16}{}\n", what,
               formatSeconds(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()));
    return result;
}

void timeModel(const char* file) {
    fmt::print("{}\n", file);
    const auto graph = timed("read", [&] { return readModel(file); });
    Setup setup = defaultSetup();
    setup.optimizer = Optimizer::None;  // AdamW's update can be the peak, which leaves nothing to plan.
    const Step step = timed("build step", [&] { return buildStep(graph, setup); });
    timed("simulate", [&] { return evaluate(step, BoundPlan()); });
    const Stages stages = findStages(step);
    const auto start = std::chrono::steady_clock::now();
    const auto onProgress = [&](const Frontier& frontier, std::string_view next) {
        fmt::print("    {} points after {}; next: {}\n", frontier.points.size(),
                   formatSeconds(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()),
                   next);
    };
    const Frontier frontier =
        timed("frontier", [&] { return searchFrontier(step, stages, {.onProgress = onProgress}); });
    std::vector<double> gaps;
    for (const FrontierPoint& point : frontier.points)
        gaps.push_back(100 * (point.stepSeconds / point.leastStepSeconds - 1));
    std::ranges::sort(gaps);
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    fmt::print(
        "  {} operators, {} points from {} to {}; from optimal: median {:.2f}%, worst {:.2f}%; process peak {}\n",
        graph->ops.size(), gaps.size(), formatBytes(frontier.points.front().peakBytes),
        formatBytes(frontier.points.back().peakBytes), gaps[gaps.size() / 2], gaps.back(),
        formatBytes(usage.ru_maxrss * 1024));
}

}  // namespace
}  // namespace tidemark

int main(int argc, char** argv) try {
    for (int index = 1; index < argc; ++index) tidemark::timeModel(argv[index]);
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
}
