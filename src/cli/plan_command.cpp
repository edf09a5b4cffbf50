#include <fmt/format.h>

#include "analysis/advice/trial.h"
#include "src/cli/commands.h"
#include "src/cli/strategy_command.h"
#include "src/cli/summary.h"
#include "src/io/json.h"
#include "src/io/plan_file.h"

namespace tidemark {
namespace {

Frontier frontierFor(const Options& options, const Opened& input) {
    const Stages stages = findStages(input.step);
    return searchFrontier(input.step, stages, searchOptionsOf(options, input, stages));
}

}  // namespace

int overLimit(const std::string& file, const std::string& why) {
    std::fflush(stdout);  // So that in a log the verdict follows the figures.
    fmt::print(stderr, "tidemark: {}: {}.\n", printable(file), printable(why));
    return exitNothingFits;
}

int nothingFits(const Options& options, const std::string& budget, Bytes lowest, const std::string& cause) {
    return overLimit(options.file,
                     fmt::format("nothing fits {}. The lowest peak found is {} ({} bytes){}", budget,
                                 formatBytes(lowest), lowest, cause.empty() ? "" : ", held there " + cause));
}

std::optional<FrontierPoint> bestPlanOrWhyNone(const Options& options, Opened& input) {
    const Trials trials(input.step, budgetInBytes(options, input));
    const bool pinned = !options.pin.empty() || !input.project.present.pinned.empty();
    const Frontier frontier = frontierFor(options, input);
    FrontierPoint best = trials.best(frontier, pinned);
    if (const std::string why = whyNotFaster(frontier, trials.limit(), best.stepSeconds); !why.empty())
        input.step.assumptions.push_back(why);
    const Bytes limit = trials.run(best.plan).limitBytes;
    if (best.peakBytes <= limit) return best;
    nothingFits(options, formatBytes(limit), best.peakBytes,
                whatHoldsThePeak(input.step, evaluate(input.step, best.plan)));
    return std::nullopt;
}

int runPlan(const Options& options) {
    const auto budget = options.budget.empty() ? std::nullopt : std::optional(parseBudget(options.budget));
    if (namesStrategy(options, budget)) return runStrategyPlan(options, budget);
    Opened input = openInput(options);
    const Step& step = input.step;
    const auto& saved = input.project.present.budget;
    if (saved && saved->unit == Budget::Unit::Slots) return runStrategyPlan(options, saved);
    const std::optional<FrontierPoint> best = bestPlanOrWhyNone(options, input);
    if (!best) return exitNothingFits;
    const Evaluation evaluation = evaluate(step, best->plan);
    writeSnippet(options, step, best->plan);
    if (!options.output.empty()) writeFile(options.output, planText(step, best->plan));
    const Summary summary{step, evaluation, &best->plan, budgetInBytes(options, input), best->leastStepSeconds};
    fmt::print("{}", options.json ? jsonText(summaryJson(summary)) + "\n" : summaryText(summary));
    return exitDone;
}

int runFrontier(const Options& options) {
    if (!options.strategy.empty()) return runStrategyFrontier(options);
    const Opened input = openInput(options);
    const Step& step = input.step;
    const Frontier frontier = frontierFor(options, input);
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
    const Stages stages = findStages(step);
    const std::size_t count = frontier.points.size();
    const std::size_t rows = std::min(count, mostRows);
    fmt::print("{}: {}\n\n{:>10} {:>8} {:>12}  Plan\n", printable(step.graph->name), printable(describe(step.setup)),
               "Peak", "Extra", "From optimal");
    for (std::size_t row = 0; row < rows; ++row) {
        const FrontierPoint& point = frontier.points[rows == 1 ? 0 : row * (count - 1) / (rows - 1)];
        fmt::print("{:>10} {:>+7.2f}% {:>11.2f}%  {}\n", formatBytes(point.peakBytes),
                   100 * point.recomputedSeconds / (point.stepSeconds - point.recomputedSeconds),
                   100 * (point.stepSeconds / point.leastStepSeconds - 1),
                   printable(describe(step, stages, point.plan)));
    }
    if (rows < count) fmt::print("\n{} of {} points; --json lists them all.\n", rows, count);
    return exitDone;
}

}  // namespace tidemark
