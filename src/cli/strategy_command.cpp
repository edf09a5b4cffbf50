#include "src/cli/strategy_command.h"

#include <fmt/format.h>

#include "analysis/checkpoint/strategies/annealer.h"
#include "analysis/checkpoint/strategy.h"
#include "analysis/support/text.h"
#include "src/cli/commands.h"
#include "src/cli/summary.h"
#include "src/io/json.h"
#include "src/io/node_link_file.h"
#include "src/io/plan_file.h"
#include "src/io/schedule_file.h"

namespace tidemark {
namespace {

Strategy strategyNamed(const Options& options) {
    if (options.strategy.empty() && isNodeLink(options.file)) return Strategy::Free;
    if (options.strategy.empty()) return options.interval.empty() ? Strategy::Revolve : Strategy::Uniform;
    std::string typed = squeezed(options.strategy);
    std::ranges::replace(typed, '_', '-');
    const auto found = std::ranges::find(choicesOf<Strategy>(), typed, &Choice<Strategy>::name);
    if (found == choicesOf<Strategy>().end()) {
        refuse("--strategy: '{}' is not one of {}", options.strategy, strategyNames());
    }
    return found->value;
}

Strategy strategyOf(const Options& options) {
    if (!options.pin.empty()) refuse("--pin is for the default planner, not for a named strategy");
    const Strategy strategy = strategyNamed(options);
    if (options.regionsOnly && (strategy == Strategy::Dtr || strategy == Strategy::Free))
        refuse("--regions-only is not for {}, which orders single kernels", choiceOf(strategy).name);
    return strategy;
}

std::optional<int> intervalOf(const Options& options) {
    if (options.interval.empty()) return std::nullopt;
    const auto interval = parseNumber<int>(squeezed(options.interval));
    if (!interval || *interval < 1) refuse("--interval: '{}' is not a whole number of stages from 1", options.interval);
    return interval;
}

int planNodeLink(const Options& options, const StrategyRequest& request) {
    const NodeLinkGraph graph = readNodeLink(options.file);
    if (request.strategy != Strategy::Free || request.interval || !request.budget ||
        request.budget->unit == Budget::Unit::Slots) {
        refuse("{}: a node-link graph takes --strategy free and a budget in bytes or a share", options.file);
    }
    const RematSchedule plain = plainSchedule(graph.problem);
    const Bytes limit = request.budget->limit(plain.peak);
    const RematSchedule found = searchOrder(graph.problem, plain, limit, Cutoff::after(request.timeLimit, {}));
    if (found.peak > limit) return nothingFits(options, formatBytes(limit), found.peak);

    OrderedJson schedule = OrderedJson::array();
    for (const int node : found.order)
        std::visit([&](const auto& name) { schedule.push_back(name); }, graph.names[node]);
    const OrderedJson json{{"peak_bytes", found.peak}, {"budget_bytes", limit},    {"plain_peak_bytes", plain.peak},
                           {"cost", found.cost},       {"plain_cost", plain.cost}, {"applicable", false},
                           {"schedule", schedule}};
    if (!options.output.empty()) writeFile(options.output, jsonText(json) + "\n");
    if (options.json) {
        fmt::print("{}\n", jsonText(json));
        return exitDone;
    }
    fmt::print("Peak        {}, from {}, within a budget of {}\n", formatBytes(found.peak), formatBytes(plain.peak),
               formatBytes(limit));
    fmt::print("Cost        {} (+{:.2f}%), with {} repeats\n", found.cost,
               plain.cost > 0 ? std::max(0.0, 100 * (found.cost / plain.cost - 1)) : 0,
               found.order.size() - plain.order.size());
    fmt::print("Schedule    {}\n", printable(jsonText(schedule)));
    return exitDone;
}

}  // namespace

std::string strategyNames() {
    std::vector<std::string_view> names;
    for (const auto& choice : choicesOf<Strategy>()) names.push_back(choice.name);
    return fmt::format("{}", fmt::join(names, ", "));
}

bool namesStrategy(const Options& options, const std::optional<Budget>& budget) {
    return !options.strategy.empty() || !options.interval.empty() || (budget && budget->unit == Budget::Unit::Slots) ||
           isNodeLink(options.file);
}

int runStrategyPlan(const Options& options, const std::optional<Budget>& given) {
    StrategyRequest request{strategyOf(options), given, intervalOf(options), options.timeLimit};
    if (isNodeLink(options.file)) return planNodeLink(options, request);

    const Opened input = openInput(options);
    request.budget = input.budget;
    request.target = targetOf(options, input);
    const Proposal proposal = input.baseline->propose(request);
    Simulation planned = Simulation::ofProposal(input.baseline, proposal, input.budget);
    planned.leftOut = input.leftOut;
    if (!proposal.fits) {
        if (!input.budget || input.budget->unit != Budget::Unit::Slots) return nothingFits(options, planned);
        return nothingFits(options,
                           fmt::format("{} checkpoints, as it needs {}", input.budget->slotCount, proposal.markers),
                           planned.evaluation.peakBytes, whatHoldsThePeak(planned));
    }
    writeSnippet(options, planned);
    writePlan(options, planned);
    OrderedJson json = options.json ? summaryJson(planned) : OrderedJson();
    json["strategy"] = choiceOf(request.strategy).name;
    if (proposal.plan) json["slots"] = proposal.markers;
    fmt::print("{}", options.json ? jsonText(json) + "\n" : summaryText(planned));
    return exitDone;
}

int runStrategyFrontier(const Options& options) {
    const Strategy strategy = strategyOf(options);
    if (options.timeLimit) refuse("a named strategy's frontier has a fixed effort; leave out --time-limit");
    if (isNodeLink(options.file)) refuse("{}: only `plan --strategy free` reads node-link graphs", options.file);
    const Opened input = openInput(options);
    const Step& step = input.step();
    OrderedJson points = OrderedJson::array();
    std::string table = fmt::format("{}: {}; {}\n\n{:>10} {:>14} {:>8}\n", printable(step.graph->name),
                                    printable(describe(step.setup)), choiceOf(strategy).name, "Peak", "Bytes", "Extra");
    for (const StrategyPoint& point : sweep(step, input.baseline->stages(), strategy, {}, targetOf(options, input))) {
        points.push_back({{"peak_bytes", point.peakBytes},
                          {"seconds", {{"step", point.stepSeconds}, {"recomputed", point.recomputedSeconds}}},
                          {"applicable", point.applicable}});
        const double plainSeconds = point.stepSeconds - point.recomputedSeconds;
        table += fmt::format("{:>10} {:>14} {:>+7.2f}%{}\n", formatBytes(point.peakBytes), point.peakBytes,
                             plainSeconds > 0 ? 100 * point.recomputedSeconds / plainSeconds : 0,
                             point.applicable ? "" : "  PyTorch cannot apply it");
    }
    fmt::print("{}",
               options.json ? jsonText({{"points", points}, {"unmodelled_ops", step.unmodelledOps}}) + "\n" : table);
    return exitDone;
}

}  // namespace tidemark
