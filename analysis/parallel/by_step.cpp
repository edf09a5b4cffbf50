#include "analysis/parallel/by_step.h"

#include "analysis/graph/layout.h"
#include "analysis/parallel/ddp.h"
#include "analysis/parallel/sharding.h"
#include "analysis/step/pipeline_run.h"

namespace tidemark {
namespace {

/// For one rank of a pipeline, or for a step without one.
class RankCommunication {
public:
    RankCommunication(Step& step, const std::vector<ShardUnit>& units, Shards& shards, int rank)
        : step_(step),
          shards_(shards),
          collectives_(step),
          rank_(rank),
          first_(step.pipeline ? step.pipeline->stages[rank].forward.begin : 0),
          update_(step.pipeline ? step.pipeline->updates[rank] : step.update) {
        std::ranges::copy_if(units, std::back_inserter(units_), [&](const ShardUnit& unit) {
            return !unit.parameters.empty() && step.storages[unit.parameters.front().weight].rank == rank;
        });
    }

    void add() {
        const ShardedStates cuts = shardedStatesOf(step_.setup);
        const bool inPlace = shards_.style().reducesInPlace;
        const SideRun beforeUpdate{.at = update_.begin, .before = update_.begin, .everyMicroBatch = false};
        if (!cuts.optimizer) {
            if (!inPlace) return reduceInBuckets(step_, units_, update_, rank_);
            collectives_.allReduce(flat(Shards::Part::Gradients), beforeUpdate);
            return;
        }
        if (cuts.weights) gatherOnce();
        SideRun place = beforeUpdate;
        if (!inPlace) place.follows = copyGradients(place);
        collectives_.reduceScatter(flat(Shards::Part::Gradients), place);
        if (cuts.gradients) cutGradients();
        if (!cuts.weights && step_.setup.optimizer != Optimizer::None)
            collectives_.allGather(flat(Shards::Part::TrainedWeights), {.at = update_.end, .everyMicroBatch = false});
    }

private:
    FlatBytes flat(Shards::Part part) const {
        FlatBytes bytes;
        for (const ShardUnit& unit : units_) bytes = shards_.flat(unit, part, bytes);
        return bytes;
    }

    void gatherOnce() {
        for (const ShardUnit& unit : units_) {
            const FlatBytes bytes = shards_.flat(unit, Shards::Part::Weights);
            collectives_.addBuffer(StorageRole::Weight, bytes.total(), {first_, step_.backward.end},
                                   "gathered weights of " + unit.label, rank_);
            const int needed = std::max(first_, unit.forward.begin);
            collectives_.allGather(bytes,
                                   {.call = unit.call, .at = first_, .before = needed, .everyMicroBatch = false});
        }
    }

    /// A unit at a time, through one flat buffer.
    int copyGradients(SideRun place) {
        Bytes largest = 0;
        for (const ShardUnit& unit : units_)
            largest = std::max(largest, shards_.flat(unit, Shards::Part::Gradients).total());
        collectives_.addBuffer(StorageRole::Gradient, largest, {update_.begin, update_.begin + 1},
                               "reduce-scatter buffer", rank_);
        return collectives_.copyIn(flat(Shards::Part::Gradients), place);
    }

    /// Until then they add up in the type in which they are reduced.
    void cutGradients() {
        for (const ShardUnit& unit : units_) {
            for (const ShardUnit::Parameter& parameter : unit.parameters) {
                if (!parameter.gradient) continue;
                shards_.cutGradient(parameter, update_.begin, update_.begin);
                if (!shards_.style().reducesWide) continue;
                Storage& whole = step_.storages[parameter.gradient];
                whole.dtype = DType::Float32;
                whole.bytes = step_.setup.device.allocationBytes(elementsOf(whole.shape) * byteWidth(whole.dtype));
            }
        }
    }

    Step& step_;
    Shards& shards_;
    Collectives collectives_;
    const int rank_;
    const int first_;  ///< The rank's first kernel.
    const Range update_;
    std::vector<ShardUnit> units_;
};

}  // namespace

void communicateByStep(Step& step, const std::vector<ShardUnit>& units, Shards& shards) {
    for (int rank = 0; rank < step.setup.pipelineParallel; ++rank) RankCommunication(step, units, shards, rank).add();
    if (!shardedStatesOf(step.setup).weights) return;
    step.assumptions.emplace_back(
        "A pipeline's stages are taken to keep their weights gathered, as with reshard_after_forward=False.");
}

}  // namespace tidemark
