#include "src/cli/profile_json.h"

#include "analysis/buffers/copies.h"
#include "analysis/buffers/patterns.h"
#include "analysis/buffers/pool.h"
#include "analysis/buffers/reuse.h"
#include "analysis/simulation/rank_loads.h"
#include "analysis/tasks/concurrency.h"
#include "analysis/tasks/loops.h"
#include "analysis/timing/fusion.h"
#include "analysis/timing/utilisation.h"
#include "src/io/json.h"

namespace tidemark {
namespace {

template <class Items, class Row>
OrderedJson rowsOf(const Items& items, Row row) {
    OrderedJson rows = OrderedJson::array();
    for (const auto& item : items) rows.push_back(row(item));
    return rows;
}

OrderedJson tasksJsonOf(const Uses& uses, const std::vector<int>& runs) {
    return rowsOf(runs, [&](int run) { return taskOfRun(uses.schedule, run); });
}

OrderedJson timeJson(const Subject& subject, const Slack& slack) {
    const Step& step = subject.step;
    const Bottlenecks bottlenecks = bottlenecksOf(subject.uses, slack);
    const Load& total = bottlenecks.total;
    const Utilisation used = utilisationOf(step, subject.evaluation, total, 48);
    const auto share = [&](double seconds) { return total.seconds > 0 ? seconds / total.seconds : 0; };
    const auto ranked = [&](Grouping grouping) {
        return rowsOf(rankBottlenecks(*step.graph, bottlenecks, grouping), [&](const Bottleneck& row) {
            OrderedJson json{{"name", row.name},
                             {"kernels", row.load.kernels},
                             {"seconds", row.load.seconds},
                             {"share", share(row.load.seconds)},
                             {"bound", labelOf(row.load.bound())},
                             {"matrix_flops", row.load.matrixFlops},
                             {"moved_bytes", row.load.bytesMoved},
                             {"slack_seconds", row.load.slack}};
            if (grouping == Grouping::Operator && row.op) json["op"] = step.graph->ops[row.op].name;
            return json;
        });
    };
    OrderedJson bounds;
    for (const Bound bound : boundKinds)
        bounds[fmt::format("{}_share", labelOf(bound))] = share(total.secondsByBound[static_cast<std::size_t>(bound)]);
    const auto fusionJson = [&](const Fusion& fusion) {
        return OrderedJson{
            {"text", fusion.text},
            {"places", fusion.places.size()},
            {"seconds", fusion.seconds},
            {"share", share(fusion.seconds)},
            {"traffic_bytes", fusion.trafficBytes},
            {"held_bytes", fusion.heldBytes},
            {"kernels", rowsOf(fusion.places, [&](const auto& runs) { return tasksJsonOf(subject.uses, runs); })}};
    };
    return {{"seconds", total.seconds},
            {"critical_path",
             {{"seconds", slack.span},
              {"length", slack.path.size()},
              {"first", taskLabel(subject.uses, slack.path.front())},
              {"last", taskLabel(subject.uses, slack.path.back())},
              {"kernels", slack.path}}},
            {"bound", std::move(bounds)},
            {"utilisation",
             {{"compute_share", used.compute},
              {"bandwidth_share", used.bandwidth},
              {"peak_capacity_share", used.peakCapacity},
              {"mean_capacity_share", used.meanCapacity},
              {"pressure", used.pressure}}},
            {"cache_model",
             {{"cache_bytes", step.setup.device.cacheBytes},
              {"hit_share", step.setup.device.cacheBytes > 0
                                ? OrderedJson(cacheHitShare(subject.uses, step.setup.device.cacheBytes))
                                : nullptr}}},
            {"by_operator", ranked(Grouping::Operator)},
            {"by_type", ranked(Grouping::Type)},
            {"by_module", ranked(Grouping::Module)},
            {"fused_kernels", rowsOf(generatedKernelsOf(subject.uses), fusionJson)},
            {"suggestions", rowsOf(suggestFusions(subject.uses), fusionJson)}};
}

OrderedJson parallelismJson(const Step& step, const TaskGraph& tasks, const Slack& slack, const Concurrency& shape) {
    const Graph& graph = *step.graph;
    return {{"kernels", tasks.size()},
            {"work_seconds", tasks.work()},
            {"span_seconds", slack.span},
            {"average", slack.span > 0 ? tasks.work() / slack.span : 1},
            {"maximum", shape.maximumWidth()},
            {"components", shape.components},
            {"level_balance_share", shape.levelBalance},
            {"levels", rowsOf(shape.levels, [](const Level& level) { return level.tasks; })},
            {"barriers", shape.barriers},
            {"joins", shape.joins},
            {"dependencies",
             rowsOf(dependencyKinds,
                    [&](DependencyKind kind) {
                        const DependencyTally tally = shape.dependencies[static_cast<std::size_t>(kind)];
                        return OrderedJson{{"kind", labelOf(kind)}, {"count", tally.count}, {"bytes", tally.bytes}};
                    })},
            {"loops", rowsOf(findLoops(step), [&](const Loop& loop) {
                 return OrderedJson{
                     {"body", loop.body},
                     {"module", graph.calls[loop.within].path},
                     {"first_op", graph.ops[OpId{loop.ops.begin}].name},
                     {"trips", loop.trips},
                     {"occurrences", loop.occurrences},
                     {"seconds", loop.seconds},
                     {"shares_weights", loop.sharesWeights},
                     {"independent", loop.independent},
                     {"carried_bytes", loop.carriedBytes},
                     {"carried", rowsOf(loop.carried, [&](TensorId id) { return graph.tensors[id].name; })}};
             })}};
}

OrderedJson layoutJson(const Uses& uses) {
    const Graph& graph = *uses.step.graph;
    LayoutReport report = viewsAndCopies(uses);
    std::ranges::stable_sort(report.verdicts, std::greater<>(), &LayoutVerdict::bytes);
    OrderedJson views = OrderedJson::array();
    OrderedJson copies = OrderedJson::array();
    for (const LayoutVerdict& verdict : report.verdicts) {
        if (!verdict.copies) {
            views.push_back(graph.ops[verdict.op].name);
            continue;
        }
        copies.push_back({{"op", graph.ops[verdict.op].name},
                          {"name", labelOf(graph, verdict.op)},
                          {"hidden", verdict.hidden},
                          {"bytes", verdict.bytes},
                          {"seconds", verdict.seconds},
                          {"avoidable_bytes", verdict.avoidableBytes},
                          {"remedy", describeRemedy(graph, verdict)}});
    }
    return {{"copied_bytes", report.copiedBytes},
            {"avoidable_bytes", report.avoidableBytes},
            {"seconds", report.seconds},
            {"views", std::move(views)},
            {"copies", std::move(copies)}};
}

OrderedJson memoryJson(const Subject& subject, const AllocationPatterns& patterns) {
    const Uses& uses = subject.uses;
    const auto tallyJson = [](std::string_view name, Tally tally) {
        return OrderedJson{{"pattern", name}, {"count", tally.count}, {"bytes", tally.bytes}};
    };
    OrderedJson tallies = rowsOf(patternKinds, [&](Pattern pattern) {
        return tallyJson(labelOf(pattern), patterns.tallies[static_cast<std::size_t>(pattern)]);
    });
    tallies.push_back(tallyJson("reusable", patterns.reusable));
    const InPlaceReuse reuse = findInPlaceReuse(uses);
    const auto chainJson = [&](const ReuseChain& chain) {
        return OrderedJson{{"name", describe(uses, chain)},
                           {"saved_bytes", chain.sparedBytes},
                           {"buffers", chain.lifetimes},
                           {"kernels", tasksJsonOf(uses, chain.runs)}};
    };
    const Schedule ofDevice = shownScheduleOf(subject.input);
    const auto poolJson = [&](PoolKind kind) {
        const PoolReport pool = simulatePool(subject.step, ofDevice, kind);
        return OrderedJson{{"name", labelOf(kind)},
                           {"reserved_bytes", pool.reservedBytes},
                           {"allocated_bytes", pool.allocatedBytes},
                           {"hit_share", pool.hitRate},
                           {"largest_free_bytes", pool.largestFreeBlock},
                           {"fragmentation_share", pool.fragmentation()}};
    };
    return {{"peak_bytes", subject.evaluation.peakBytes},
            {"patterns", std::move(tallies)},
            {"in_place",
             {{"saved_bytes", reuse.sparedBytes},
              {"peak_bytes", reuse.peakBytes},
              {"chains", rowsOf(reuse.chains, chainJson)}}},
            {"layout", layoutJson(uses)},
            {"pools", rowsOf(poolKinds, poolJson)}};
}

OrderedJson everyKernelJson(const Uses& uses, const TaskGraph& tasks, const Slack& slack, const Concurrency& shape) {
    OrderedJson rows = OrderedJson::array();
    for (int task = 0; task < tasks.size(); ++task) {
        const Task kernel = taskAt(uses, task);
        rows.push_back({{"id", task},
                        {"name", kernel.label(*uses.step.graph)},
                        {"op", kernel.op ? OrderedJson(uses.step.graph->ops[kernel.op].name) : nullptr},
                        {"phase", labelOf(kernel.kind)},
                        {"lane", labelOf(kernel.lane)},
                        {"seconds", kernel.seconds},
                        {"bound", labelOf(kernel.bound)},
                        {"earliest_start_seconds", slack.start[task]},
                        {"slack_seconds", slack.slack[task]},
                        {"level", shape.levelOf[task]},
                        {"component", shape.componentOf[task]},
                        {"after", rowsOf(tasks.before(task), [](const Dependency& edge) {
                             return OrderedJson{{"id", edge.from}, {"kind", labelOf(edge.kind)}, {"bytes", edge.bytes}};
                         })}});
    }
    return rows;
}

}  // namespace

OrderedJson profileJson(const Subject& subject, bool everyKernel) {
    const Uses& uses = subject.uses;
    const TaskGraph tasks = buildTaskGraph(uses);
    const Slack slack = slackOf(tasks);
    const Concurrency shape = concurrencyOf(tasks);
    const AllocationPatterns patterns = allocationPatterns(uses);
    OrderedJson json{{"time", timeJson(subject, slack)},
                     {"parallelism", parallelismJson(subject.step, tasks, slack, shape)},
                     {"buffers", memoryJson(subject, patterns)},
                     {"kernels", everyKernel ? everyKernelJson(uses, tasks, slack, shape) : nullptr}};
    if (!everyKernel) return json;
    int index = 0;
    json["buffers"]["lifetimes"] = rowsOf(uses.schedule.lifetimes, [&](const Lifetime& lifetime) {
        const int id = index++;
        return OrderedJson{{"id", id},
                           {"name", subject.step.label(lifetime.storage)},
                           {"bytes", lifetime.bytes},
                           {"first", taskOfRun(uses.schedule, lifetime.first)},
                           {"last", taskOfRun(uses.schedule, lifetime.last)},
                           {"pattern", labelOf(patterns.ofLifetime[id])}};
    });
    return json;
}

}  // namespace tidemark
