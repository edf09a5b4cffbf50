#include "analysis/parallel/cluster.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/step/step.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

/// NCCL's large collectives reach about this share of a link's nominal rate.
constexpr double sustainedLinkShare = 0.8;
/// Of each step of a collective that leaves the node. Within one, a step takes a kernel's launch.
constexpr double networkStepSeconds = 15e-6;

/// A group's size, and the distance between its members' numbers.
std::pair<int, int> extentOf(const Setup& setup, Group group) {
    const int tensor = setup.tensorParallel;
    const int stage = setup.ranks / setup.pipelineParallel;
    const int data = stage / tensor / setup.replicas;
    switch (group) {
        case Group::Tensor:
            return {tensor, 1};
        case Group::Context:
            return {setup.contextParallel, tensor};
        case Group::Expert:
            return {setup.expertParallel, tensor};
        case Group::Data:
            return {data, tensor};
        case Group::ExpertData:
            return {data / setup.expertParallel, tensor * setup.expertParallel};
        case Group::Replica:
            return {setup.replicas, tensor * data};
        case Group::Pipeline:
            break;
    }
    return {setup.pipelineParallel, stage};
}

}  // namespace

GroupSpread spreadOf(const Setup& setup, Group group) {
    const auto [size, stride] = extentOf(setup, group);
    const int ranks = std::max(1, size);
    const int span = ranks * std::max(1, stride);
    if (setup.ranks <= setup.cardsPerNode || setup.cardsPerNode % span == 0) return {ranks, ranks};
    // Groups that do not tile a node straddle two somewhere, and the step waits for the slowest.
    return {ranks, std::max(1, std::min(setup.cardsPerNode / std::max(1, stride), ranks - 1))};
}

double networkRateOf(const Setup& setup) {
    if (setup.networkBytesPerSecond > 0) return setup.networkBytesPerSecond;
    // As in DGX nodes, which have a port of 400 or 200 Gbit/s for each card. Cards on PCIe share one of 100.
    const double link = setup.device.linkBytesPerSecond;
    if (link >= 400e9) return 50e9;
    return link >= 100e9 ? 25e9 : 12.5e9 / setup.cardsPerNode;
}

SideRun priceCollective(const Setup& setup, Collective collective, Group group, Bytes whole) {
    static constexpr std::string_view names[]{"all_reduce", "all_gather", "reduce_scatter", "all_to_all", "send"};
    const bool ofWeights = group == Group::Data || group == Group::ExpertData || group == Group::Replica;
    SideRun side{.name = names[static_cast<std::size_t>(collective)],
                 .lane = ofWeights ? LaneKind::Link : LaneKind::Peer};
    const GroupSpread spread = spreadOf(setup, group);
    if (spread.ranks == 1 || whole == 0) return side;

    const int rounds = collective == Collective::AllReduce ? 2 : 1;
    side.bytes = collective == Collective::Send ? whole : rounds * (whole - whole / spread.ranks);
    const auto sent = static_cast<double>(side.bytes);
    int steps = 1;
    double leaving = sent;  // Through this card's own port.
    if (collective == Collective::AllToAll) {
        leaving = sent * (spread.ranks - spread.perNode) / (spread.ranks - 1);
    } else if (collective != Collective::Send) {
        // As many rings as a node has members, each leaving it through another's port.
        steps = rounds * (spread.ranks - 1);
        leaving = sent / spread.perNode;
    }
    const bool leaves = spread.nodes() > 1;
    const double nominal =
        std::max(sent / setup.device.linkBytesPerSecond, leaves ? leaving / networkRateOf(setup) : 0);
    const double seconds =
        steps * (leaves ? networkStepSeconds : setup.device.launchSeconds) + nominal / sustainedLinkShare;
    side.seconds = std::round(seconds / tickSeconds) * tickSeconds;
    return side;
}

int fewestRanksOf(const Setup& setup) {
    constexpr double mostRanks = 1e9;
    const std::array degrees{setup.tensorParallel, setup.contextParallel, setup.pipelineParallel, setup.expertParallel,
                             setup.replicas};
    if (std::min({std::ranges::min(degrees), setup.ranks, setup.cardsPerNode}) < 1)
        refuse("the numbers of ranks, replicas and cards in a node, and each parallel degree, must be at least 1");
    if (std::accumulate(degrees.begin(), degrees.end(), 1.0, std::multiplies<>()) > mostRanks)
        refuse("the parallel degrees multiply to more ranks than any cluster has");
    return setup.tensorParallel * setup.pipelineParallel *
           std::lcm(setup.contextParallel, setup.replicas * setup.expertParallel);
}

void checkMesh(const Setup& setup) {
    if (const int needed = fewestRanksOf(setup); setup.ranks % needed != 0) {
        std::vector<std::string> degrees;
        for (const auto& [degree, name] : {std::pair(setup.tensorParallel, "tensor-parallel"),
                                           {setup.contextParallel, "context-parallel"},
                                           {setup.pipelineParallel, "pipeline-parallel"},
                                           {setup.expertParallel, "expert-parallel"},
                                           {setup.replicas, "replicas"}}) {
            if (degree > 1) degrees.push_back(fmt::format("{} {}", name, degree));
        }
        const int below = setup.ranks / needed * needed;
        refuse("a layout of {} needs a multiple of {} ranks, not {}: the nearest is {}{}", fmt::join(degrees, ", "),
               needed, setup.ranks, below > 0 ? fmt::format("{} or ", below) : "", std::int64_t{below} + needed);
    }
    if (setup.ranks > 1 && setup.device.linkBytesPerSecond <= 0) {
        refuse("{} ranks need a link between devices, and {} has no 'link_bytes_per_second'", setup.ranks,
               setup.device.label);
    }
}

}  // namespace tidemark
