#include "analysis/timing/bottlenecks.h"

#include <algorithm>
#include <unordered_map>

namespace tidemark {
namespace {

Load loadBetweenKernels(const Uses& uses, const Slack& slack, double kernelSeconds) {
    const Schedule& schedule = uses.schedule;
    Load load;
    const StepTime time = stepTimeOf(uses.step, schedule);
    if (schedule.sideRuns.empty() && time.lanes[LaneKind::Host].exposedSeconds == 0) return load;
    for (int index = 0; index < std::ssize(schedule.sideRuns); ++index) {
        const SideRun& side = schedule.sideRuns[index];
        ++load.kernels;
        if (side.lane == LaneKind::Compute) load.bytesMoved += side.bytes;
        load.slack = std::min(load.slack, slack.slack[taskOfSideRun(schedule, index)]);
    }
    if (schedule.sideRuns.empty()) load.slack = 0;
    load.seconds = std::max(0.0, time.microBatchSeconds - kernelSeconds);
    load.secondsByBound[static_cast<std::size_t>(schedule.sideRuns.empty() ? Bound::Launch : Bound::Stated)] =
        load.seconds;
    return load;
}

}  // namespace

std::string_view labelOf(Bound bound) {
    static constexpr std::array<std::string_view, boundKinds.size()> labels{"compute", "memory", "launch", "stated"};
    return labels[static_cast<std::size_t>(bound)];
}

void Load::add(const Load& other) {
    kernels += other.kernels;
    seconds += other.seconds;
    matrixFlops += other.matrixFlops;
    bytesMoved += other.bytesMoved;
    arithmeticSeconds += other.arithmeticSeconds;
    for (std::size_t i = 0; i < secondsByBound.size(); ++i) secondsByBound[i] += other.secondsByBound[i];
    slack = std::min(slack, other.slack);
}

Bound Load::bound() const {
    return boundKinds[std::ranges::max_element(secondsByBound) - secondsByBound.begin()];
}

Bottlenecks bottlenecksOf(const Uses& uses, const Slack& slack) {
    const Step& step = uses.step;
    const Graph& graph = *step.graph;
    Bottlenecks result{Table<OpId, Load>(graph.ops.size()), Table<CallId, Load>(graph.calls.size())};
    for (int run = 0; run < uses.runs(); ++run) {
        const Kernel& kernel = uses.kernel(run);
        Load load{1, kernel.seconds, kernel.matrixFlops, kernel.bytesMoved};
        load.arithmeticSeconds = std::min(kernel.seconds, kernel.arithmeticSeconds);
        load.secondsByBound[static_cast<std::size_t>(kernel.bound)] = kernel.seconds;
        load.slack = slack.slack[taskOfRun(uses.schedule, run)];
        if (kernel.op) {
            result.ops[kernel.op].add(load);
        } else if (kernel.phase == Phase::Update) {
            result.update.add(load);
        } else {
            result.loss.add(load);
        }
        result.total.add(load);
    }
    result.communication = loadBetweenKernels(uses, slack, result.total.seconds);
    result.total.add(result.communication);
    for (const OpId id : graph.ops.ids()) result.calls[graph.ops[id].call].add(result.ops[id]);
    for (CallId id{graph.calls.count() - 1}; id.value > 0; --id.value)
        result.calls[graph.calls[id].parent].add(result.calls[id]);
    return result;
}

std::string labelOf(const Graph& graph, OpId op) {
    const std::string& path = graph.calls[graph.ops[op].call].path;
    return path.empty() ? graph.ops[op].name : path + ": " + graph.ops[op].type;
}

std::vector<Bottleneck> rankBottlenecks(const Graph& graph, const Bottlenecks& bottlenecks, Grouping grouping) {
    std::vector<Bottleneck> rows;
    std::unordered_map<std::string_view, int> rowOf;
    const auto rowNamed = [&](const std::string& name, OpId op, CallId call) -> Bottleneck& {
        const auto [entry, isNew] = rowOf.try_emplace(name, rows.size());
        return isNew ? rows.emplace_back(Bottleneck{name, {}, op, call}) : rows[entry->second];
    };
    if (grouping == Grouping::Module) {
        for (const CallId id : graph.calls.ids()) {
            if (id != Graph::root) rowNamed(graph.calls[id].path, {}, id).load.add(bottlenecks.calls[id]);
        }
    } else {
        for (const OpId id : graph.ops.ids()) {
            const Load& load = bottlenecks.ops[id];
            if (load.kernels == 0) continue;
            Bottleneck& row = grouping == Grouping::Type ? rowNamed(graph.ops[id].type, id, {})
                                                         : rows.emplace_back(Bottleneck{labelOf(graph, id), {}, id});
            if (load.seconds > bottlenecks.ops[row.op].seconds) row.op = id;
            row.load.add(load);
        }
    }
    rows.push_back({"(loss)", bottlenecks.loss});
    rows.push_back({bottlenecks.nameOfWaits(), bottlenecks.communication});
    rows.push_back({"(update)", bottlenecks.update});
    std::erase_if(rows, [](const Bottleneck& row) { return row.load.kernels == 0 && row.load.seconds == 0; });
    std::ranges::stable_sort(rows, std::greater<>(), [](const Bottleneck& row) { return row.load.seconds; });
    return rows;
}

}  // namespace tidemark
