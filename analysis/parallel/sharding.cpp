#include "analysis/parallel/sharding.h"

#include <algorithm>

#include "analysis/graph/layout.h"
#include "analysis/parallel/by_layer.h"
#include "analysis/parallel/by_step.h"
#include "analysis/parallel/ddp.h"
#include "analysis/parallel/host_state.h"
#include "analysis/step/pipeline_run.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

/// The root's kernels cross nothing, since its weights are there throughout.
void markCrossings(Step& step, const std::vector<ShardUnit>& units) {
    std::vector<std::size_t> unitOf(step.kernels.size(), 0);
    for (std::size_t unit = 1; unit < units.size(); ++unit)
        std::fill_n(unitOf.begin() + units[unit].forward.begin, units[unit].forward.size(), unit);
    for (int kernel = step.forward.begin; kernel < step.forward.end; ++kernel) {
        for (const StorageId read : step.kernels[kernel].reads) {
            const int creator = step.storages[read].creator;
            if (creator >= 0 && unitOf[creator] != 0 && unitOf[creator] != unitOf[kernel])
                step.kernels[creator].crossesUnits = true;
        }
    }
}

}  // namespace

bool isSharded(const Setup& setup) {
    return setup.sharding != Sharding::None || updatesOnHost(setup) || setup.offload.contains(Offload::Weights);
}

ShardedStates shardedStatesOf(const Setup& setup) {
    switch (setup.sharding) {
        case Sharding::None:
            return {isSharded(setup), isSharded(setup), setup.offload.contains(Offload::Weights)};
        case Sharding::Ddp:
            break;
        case Sharding::Zero1:
            return {.optimizer = true};
        case Sharding::Zero2:
            return {.optimizer = true, .gradients = true};
        case Sharding::Zero3:
            return {.optimizer = true, .gradients = true, .weights = true};
    }
    return {};
}

void checkSharding(const Setup& setup) {
    const std::string_view label = choiceOf(setup.sharding).label;
    if (const std::string reason = whyNotUseHost(setup.device); !setup.offload.empty() && !reason.empty())
        refuse("nothing can be offloaded: {}", reason);
    const ShardedStates cuts = shardedStatesOf(setup);
    if (setup.offload.contains(Offload::Weights) && !cuts.weights)
        refuse("weights on the host need ZeRO 3, or one device");
    if (updatesOnHost(setup) && !cuts.gradients) refuse("an optimizer on the host needs ZeRO 2 or 3, or one device");
    const int sharing = setup.dataParallel() * setup.contextParallel;
    if (setup.sharding == Sharding::None) {
        if (sharing != 1) refuse("{} ranks need a way to share the work: choose DDP or a ZeRO stage", sharing);
    } else if (setup.ranks < 2) {
        refuse("{} needs at least 2 ranks; say how many devices share the work, as in --ranks 8", label);
    } else if (setup.replicas > 1 && !cuts.optimizer) {
        refuse("under DDP every rank is a replica; for {} replicas of the shards choose a ZeRO stage", setup.replicas);
    }
}

int shardCountOf(const Setup& setup, const Storage& weight) {
    return spreadOf(setup, weight.ofExperts ? Group::ExpertData : Group::Data).ranks;
}

Shape shardShape(const Shape& whole, int ranks) {
    Shape shape = !whole.empty() && whole[0] >= ranks ? whole : Shape{elementsOf(whole)};
    shape[0] = (shape[0] + ranks - 1) / ranks;
    return shape;
}

void shardStep(Step& step) {
    if (!isSharded(step.setup)) return sortSideRuns(step);
    const ShardedStates cuts = shardedStatesOf(step.setup);
    const std::vector<ShardUnit> units = findShardUnits(step);
    Shards shards(step);
    if (step.pipeline || shards.style().reducesInPlace) {
        communicateByStep(step, units, shards);
    } else if (cuts.optimizer) {
        communicateByLayer(step, units, shards);
    } else {
        reduceInBuckets(step, units, step.update);
    }
    if (cuts.weights) {
        markCrossings(step, units);
        shards.cutWeights(units);
    }
    shards.redirectUpdate();
    for (const Range update : step.pipeline ? step.pipeline->updates : std::vector{step.update})
        step.kernels[update.begin].seconds = 0;
    sortSideRuns(step);
    settleHostState(step);
}

}  // namespace tidemark
