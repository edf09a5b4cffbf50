// Times every strategy's sweep: bench_strategies [OPTION=VALUE | MODEL.pt2]...
// A setup option, such as accumulate=2, holds for the models after it. The default is no optimizer.
#include <fmt/core.h>

#include <ctime>

#include "analysis/checkpoint/rules.h"
#include "analysis/checkpoint/strategies/chain_plans.h"
#include "analysis/checkpoint/strategy.h"
#include "src/io/model_file.h"
#include "src/io/setup_options.h"

namespace tidemark {
namespace {

double cpuSeconds() {
    return static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
}

/// The extra time of the fastest point within a peak.
std::string extraWithin(const std::vector<StrategyPoint>& points, double peak) {
    std::string extra = "-";
    for (const StrategyPoint& point : points) {
        if (static_cast<double>(point.peakBytes) > peak) break;
        extra = fmt::format("{:.2f}%", 100 * point.recomputedSeconds / (point.stepSeconds - point.recomputedSeconds));
    }
    return extra;
}

void timeStrategies(const std::string& file, const SetupOptions& options) {
    const Step step = buildStep(readModel(file), parseSetup(options));
    const Stages stages = findStages(step);
    const auto plain = static_cast<double>(evaluate(step, BoundPlan()).peakBytes);
    double start = cpuSeconds();
    const auto plans = chainPlans(step, stages, 24);
    fmt::print("{}: {} kernels, {} stages; {} deep plans in {:.3f} CPU s\n", step.graph->name, step.kernels.size(),
               stages.size(), plans.size(), cpuSeconds() - start);
    for (const BoundPlan& plan : plans) {
        if (const std::string fault = whyNotApply(step, plan); !fault.empty()) throw std::logic_error(fault);
    }
    constexpr std::string_view row = "  {:<12}{:>7}{:>7}{:>8}{:>9}{:>9}{:>9}\n";
    fmt::print(row, "", "CPU s", "points", "lowest", "at 80%", "at 60%", "at 40%");
    for (const auto& choice : choicesOf<Strategy>()) {
        start = cpuSeconds();
        const auto points = sweep(step, stages, choice.value);
        fmt::print(row, choice.name, fmt::format("{:.2f}", cpuSeconds() - start), points.size(),
                   fmt::format("{:.1f}%", 100 * static_cast<double>(points.front().peakBytes) / plain),
                   extraWithin(points, 0.8 * plain), extraWithin(points, 0.6 * plain),
                   extraWithin(points, 0.4 * plain));
    }
}

}  // namespace
}  // namespace tidemark

int main(int argc, char** argv) try {
    tidemark::SetupOptions options{{"optimizer", "none"}};
    for (const std::string& argument : std::vector<std::string>(argv + 1, argv + argc)) {
        if (const auto equals = argument.find('='); equals != std::string::npos) {
            options.emplace_back(argument.substr(0, equals), argument.substr(equals + 1));
        } else {
            tidemark::timeStrategies(argument, options);
        }
    }
    return 0;
} catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 2;
}
