#include "analysis/checkpoint/strategies/remat_problem.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace tidemark {

int RematProblem::allocate(Bytes bytes) {
    const int buffer = static_cast<int>(buffers.size());
    buffers.push_back({bytes, {static_cast<int>(nodes.size()) - 1}});
    nodes.back().accesses.push_back({buffer, fresh, 0});
    return buffer;
}

void RematProblem::read(int buffer) {
    auto& accesses = nodes.back().accesses;
    const int version = static_cast<int>(buffers[buffer].makers.size()) - 1;
    if (std::ranges::find(accesses, buffer, &Access::buffer) == accesses.end()) {
        accesses.push_back({buffer, version, version});
    }
}

void RematProblem::change(int buffer) {
    read(buffer);
    Access& access = *std::ranges::find(nodes.back().accesses, buffer, &Access::buffer);
    if (access.writes()) return;
    ++access.leaves;
    buffers[buffer].makers.push_back(static_cast<int>(nodes.size()) - 1);
}

std::vector<int> RematProblem::plainOrder() const {
    std::vector<int> order(nodes.size());
    std::iota(order.begin(), order.end(), 0);
    return order;
}

bool RematSchedule::betterThan(const RematSchedule& other, Bytes budget) const {
    return std::tuple(std::max(peak, budget), cost, peak) <
           std::tuple(std::max(other.peak, budget), other.cost, other.peak);
}

bool canRun(const RematProblem& problem, std::span<const int> order) {
    std::vector<int> versions(problem.buffers.size(), RematProblem::fresh);
    std::vector<bool> ran(problem.nodes.size());
    int distinct = 0;
    for (const int node : order) {
        if (ran[node] ? !problem.nodes[node].repeatable : !problem.reorderable && node != distinct) return false;
        distinct += !ran[node];
        ran[node] = true;
        for (const auto& access : problem.nodes[node].accesses) {
            if (access.reads() && versions[access.buffer] != access.needs) return false;
            versions[access.buffer] = access.leaves;
        }
    }
    return distinct == problem.nodes.size();
}

RematSchedule measureOrder(const RematProblem& problem, std::vector<int> order) {
    RematSchedule schedule{std::move(order), problem.resident};
    std::vector<bool> wanted(problem.buffers.size());
    Bytes live = problem.resident;
    for (auto run = std::ssize(schedule.order) - 1; run >= 0; --run) {
        const int node = schedule.order[run];
        Bytes allocated = 0;
        for (const auto& access : problem.nodes[node].accesses) {
            const Bytes bytes = problem.buffers[access.buffer].bytes;
            if (!wanted[access.buffer]) live += bytes;
            if (!access.reads()) allocated += bytes;
            wanted[access.buffer] = access.reads();
        }
        schedule.peak = std::max(schedule.peak, live);
        schedule.cost += problem.nodes[node].cost;
        live -= allocated;
    }
    return schedule;
}

std::vector<int> withoutIdleRepeats(const RematProblem& problem, std::span<const int> order) {
    std::vector<int> runsLeft(problem.nodes.size());
    for (const int node : order) ++runsLeft[node];
    std::vector<bool> wanted(problem.buffers.size());
    std::vector<int> useful;
    for (auto run = std::ssize(order) - 1; run >= 0; --run) {
        const int node = order[run];
        const auto& accesses = problem.nodes[node].accesses;
        const auto isRead = [&](const auto& access) { return access.writes() && wanted[access.buffer]; };
        if (--runsLeft[node] > 0 && std::ranges::none_of(accesses, isRead)) continue;
        for (const auto& access : accesses) wanted[access.buffer] = access.reads();
        useful.push_back(node);
    }
    std::ranges::reverse(useful);
    return useful;
}

}  // namespace tidemark
