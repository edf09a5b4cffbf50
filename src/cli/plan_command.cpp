#include <fmt/format.h>

#include "analysis/advice/trial.h"
#include "src/cli/commands.h"
#include "src/cli/strategy_command.h"
#include "src/cli/summary.h"
#include "src/io/json.h"
#include "src/io/plan_file.h"

namespace tidemark {
namespace {

Frontier frontierFor(const Options& options, const Step& step) {
    const Stages stages = findStages(step);
    SearchOptions search{.regionsOnly = options.regionsOnly, .timeLimit = options.timeLimit};
    if (!options.pin.empty()) search.pins = pinAll(step, stages, readPlan(options.pin, step));
    return searchFrontier(step, stages, search);
}

}  // namespace

int nothingFits(const Options& options, const std::string& budget, Bytes lowest, const std::string& cause) {
    fmt::print(stderr, "tidemark: {}: nothing fits {}. The lowest peak found is {} ({} bytes){}.\n",
               printable(options.file), budget, formatBytes(lowest), lowest,
               cause.empty() ? "" : ", held there " + printable(cause));
    return exitNothingFits;
}

int runPlan(const Options& options) {
    const auto budget = options.budget.empty() ? std::nullopt : std::optional(parseBudget(options.budget));
    if (namesStrategy(options, budget)) return runStrategyPlan(options, budget);
    const Step step = loadStep(options);
    const Trials trials(step,
                        budget ? std::optional(budget->limit(evaluate(step, BoundPlan()).peakBytes)) : std::nullopt);
    const FrontierPoint best = trials.best(frontierFor(options, step), !options.pin.empty());
    const Evaluation evaluation = evaluate(step, best.plan);
    const Bytes limit = trials.run(best.plan).limitBytes;
    if (best.peakBytes > limit)
        return nothingFits(options, formatBytes(limit), best.peakBytes, whatHoldsThePeak(step, evaluation));
    writeSnippet(options, step, best.plan);
    if (!options.output.empty()) writeFile(options.output, planText(step, best.plan));
    const Summary summary{step, evaluation, &best.plan, budget ? std::optional(limit) : std::nullopt,
                          best.leastStepSeconds};
    fmt::print("{}", options.json ? jsonText(summaryJson(summary)) + "\n" : summaryText(summary));
    return exitDone;
}

int runFrontier(const Options& options) {
    if (!options.strategy.empty()) return runStrategyFrontier(options);
    const Step step = loadStep(options);
    const Frontier frontier = frontierFor(options, step);
    if (options.json) {
        OrderedJson points = OrderedJson::array();
        for (const FrontierPoint& point : frontier.points) {
            points.push_back({{"peak_bytes", point.peakBytes},
                              {"seconds",
                               {{"step", point.stepSeconds},
                                {"recomputed", point.recomputedSeconds},
                                {"least_step", point.leastStepSeconds}}}});
        }
        fmt::print("{}\n", jsonText({{"points", points}, {"unmodelled_ops", step.unmodelledOps}}));
        return exitDone;
    }
    constexpr std::size_t mostRows = 24;
    const std::size_t count = frontier.points.size();
    const std::size_t rows = std::min(count, mostRows);
    fmt::print("{}: {}\n\n{:>10} {:>8} {:>12}  Plan\n", printable(step.graph->name), printable(describe(step.setup)),
               "Peak", "Extra", "From optimal");
    for (std::size_t row = 0; row < rows; ++row) {
        const FrontierPoint& point = frontier.points[rows == 1 ? 0 : row * (count - 1) / (rows - 1)];
        fmt::print("{:>10} {:>+7.2f}% {:>11.2f}%  {}\n", formatBytes(point.peakBytes),
                   100 * point.recomputedSeconds / (point.stepSeconds - point.recomputedSeconds),
                   100 * (point.stepSeconds / point.leastStepSeconds - 1), printable(describe(step, point.plan)));
    }
    if (rows < count) fmt::print("\n{} of {} points; --json lists them all.\n", rows, count);
    return exitDone;
}

}  // namespace tidemark
