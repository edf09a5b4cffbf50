#include "analysis/parallel/by_layer.h"

#include <algorithm>
#include <ranges>

#include "analysis/forward/leftovers.h"
#include "analysis/parallel/sharding.h"
#include "analysis/step/streams.h"

namespace tidemark {
namespace {

/// Except under DeepSpeed, ZeRO 1 and 2 reduce a layer at a time, as FSDP does.
class LayerCommunication {
public:
    LayerCommunication(Step& step, const std::vector<ShardUnit>& units, Shards& shards)
        : step_(step),
          setup_(step.setup),
          units_(units),
          shards_(shards),
          cuts_(shardedStatesOf(step.setup)),
          style_(shards.style()),
          firstKept_(findFirstKept()),
          collectives_(step) {
        for (const ShardUnit& unit : std::views::reverse(units_)) {
            if (!unit.backward.empty()) backwardOrder_.push_back(&unit);
        }
    }

    void add() {
        if (cuts_.weights) {
            gatherForForward();
            if (style_.holdsFrozenInputs) holdFrozenInputs();
        }
        runBackward();
        addBucket();
        if (!weightsOnHost() && setup_.optimizer != Optimizer::None) spreadUpdatedWeights();
    }

private:
    using Part = Shards::Part;

    bool weightsOnHost() const { return setup_.offload.contains(Offload::Weights); }

    std::size_t findFirstKept() const {
        std::size_t first = units_.size();
        std::int64_t elements = 0;
        for (; first > 1 && !units_[first - 1].backward.empty(); --first) {
            elements += shards_.elementsIn(units_[first - 1]);
            if (elements > style_.keptElements && !(style_.keepsLastLayer && first == units_.size())) break;
        }
        return first;
    }

    /// Starts a unit's all-gather as kernel `at` is reached, into a flat buffer from which its weights are copied.
    int gather(const ShardUnit& unit, int at, Range buffer, Range used) {
        const FlatBytes bytes = shards_.flat(unit, Part::Weights);
        if (style_.gathersInPlace) {
            used.begin = std::min(used.begin, buffer.begin);
        } else {
            collectives_.addBuffer(StorageRole::Weight, bytes.total(), buffer,
                                   std::string(allGatherBufferNote) + unit.label);
        }
        collectives_.addBuffer(StorageRole::Weight, bytes.total(), used, "gathered weights of " + unit.label);
        SideRun place{.call = unit.call, .at = at};
        if (weightsOnHost()) place.follows = collectives_.overHostLink("weights_to_device", bytes, place);
        return collectives_.allGather(bytes, place);
    }

    void awaitWeights(const ShardUnit& unit, int gathering, int kernel) {
        if (!style_.gathersInPlace) {
            collectives_.copyOut(shards_.flat(unit, Part::Weights),
                                 {.call = unit.call, .at = kernel, .before = kernel, .follows = gathering});
        } else if (gathering >= 0) {
            step_.sideRuns[gathering].before = kernel;
        }
    }

    void holdFrozenInputs() {
        bool holds = false;
        for (std::size_t i = 2; i < units_.size(); ++i) {
            const ShardUnit& unit = units_[i];
            const auto isFrozen = [](const ShardUnit::Parameter& parameter) { return !parameter.gradient; };
            if (units_[i - 1].backward.empty() || std::ranges::none_of(unit.parameters, isFrozen)) continue;
            for (const StorageId input : step_.calls[unit.call].inputs) {
                if (!units_[i - 1].forward.contains(step_.storages[input].creator)) continue;
                holdBeyondForward(step_, input, step_.backward.end - 1);
                collectives_.addBuffer(StorageRole::Temporary, step_.storages[input].bytes,
                                       {units_[i - 1].backward.end, step_.backward.end},
                                       "gradient of the input of " + unit.label);
                holds = true;
            }
        }
        if (holds) {
            step_.assumptions.emplace_back(
                "FSDP1 is taken to hold each frozen layer's input and its gradient until backward ends, as it does "
                "under the checkpoints of transformers 4.48. If you use transformers 5, shard by FSDP2.");
        }
    }

    /// It has the type of the gradients. Stage 3 never frees it.
    void addBucket() {
        const auto gradient = std::ranges::find(step_.storages, StorageRole::Gradient, &Storage::role);
        if (gradient == step_.storages.end()) return;
        collectives_.addBuffer(StorageRole::Gradient, style_.bucketElements * byteWidth(gradient->dtype),
                               cuts_.weights ? Range{-1, step_.update.end} : step_.backward, "DeepSpeed's bucket");
    }

    /// The root stays gathered until backward ends. A buffer is kept until the next gather, which it overlaps.
    void gatherForForward() {
        int issued = 0;
        for (std::size_t i = 0; i < units_.size(); ++i) {
            const ShardUnit& unit = units_[i];
            const int begin = unit.forward.begin;
            const int next = i + 1 < units_.size() ? units_[i + 1].forward.begin : step_.forward.end;
            const Range used = i == 0 ? Range{0, step_.backward.end}
                                      : Range{begin, (i < firstKept_ ? unit.forward : unit.backward).end};
            awaitWeights(unit, gather(unit, issued, {begin, next}, used), begin);
            issued = begin;
        }
    }

    /// Each layer starts the gather of the one before it. The root comes last in `backwardOrder_`.
    void runBackward() {
        const auto isGatheredAgain = [&](std::size_t i) {
            return cuts_.weights && i + 1 < backwardOrder_.size() && backwardOrder_[i] < units_.data() + firstKept_;
        };
        int gathering = -1;
        const auto prefetch = [&](std::size_t i, int kernel) {
            if (!isGatheredAgain(i)) return;
            const ShardUnit& unit = *backwardOrder_[i];
            gathering = gather(unit, kernel, {kernel, unit.backward.begin}, unit.backward);
        };
        prefetch(0, step_.backward.begin);
        for (std::size_t i = 0; i < backwardOrder_.size(); ++i) {
            const ShardUnit& unit = *backwardOrder_[i];
            if (isGatheredAgain(i)) awaitWeights(unit, gathering, unit.backward.begin);
            prefetch(i + 1, unit.backward.begin);
            reduceScatter(i);
        }
    }

    void spreadUpdatedWeights() {
        for (const ShardUnit& unit : units_) {
            const FlatBytes bytes = shards_.flat(unit, Part::TrainedWeights);
            SideRun place{.call = unit.call, .at = step_.update.end, .everyMicroBatch = false};
            if (updatesOnHost(setup_)) place.follows = collectives_.overHostLink("weights_to_device", bytes, place);
            if (!cuts_.weights) collectives_.allGather(bytes, place);
        }
    }

    /// The flat copy of a unit's gradients is kept until the next unit has its own ready.
    void reduceScatter(std::size_t position) {
        const ShardUnit& unit = *backwardOrder_[position];
        const FlatBytes bytes = shards_.flat(unit, Part::Gradients);
        if (bytes.total() == 0) return;
        const int ready = unit.backward.end;
        const auto next =
            std::find_if(backwardOrder_.begin() + std::ptrdiff_t(position) + 1, backwardOrder_.end(),
                         [&](const ShardUnit* later) { return shards_.flat(*later, Part::Gradients).total() > 0; });
        const int freed = next != backwardOrder_.end() ? (*next)->backward.end : step_.backward.end + 1;
        if (style_.bucketElements == 0)
            collectives_.addBuffer(StorageRole::Gradient, bytes.total(), {ready, freed},
                                   "reduce-scatter buffer of " + unit.label);
        // Whole gradients add up locally until the last micro-batch, as under `no_sync`.
        SideRun place{.call = unit.call, .at = ready, .everyMicroBatch = cuts_.gradients};
        place.follows = collectives_.copyIn(bytes, place);
        place.before = step_.update.begin;
        place.follows = collectives_.reduceScatter(bytes, place);
        if (updatesOnHost(setup_)) collectives_.overHostLink("gradients_to_host", bytes, place);
        for (const ShardUnit::Parameter& parameter : unit.parameters) {
            if (cuts_.gradients && parameter.gradient) cutGradient(parameter, ready);
        }
    }

    void cutGradient(const ShardUnit::Parameter& parameter, int ready) {
        const bool bucketed = style_.bucketElements > 0;
        ready = std::max(bucketed ? 0 : ready, completedAt(step_.storages[parameter.gradient]) + 1);
        const bool lasts = setup_.accumulate > 1 || (bucketed && cuts_.weights);
        shards_.cutGradient(parameter, ready, lasts ? -1 : bucketed ? step_.backward.begin : ready);
    }

    Step& step_;
    const Setup& setup_;
    const std::vector<ShardUnit>& units_;
    Shards& shards_;
    const ShardedStates cuts_;
    const ShardStyle style_;
    const std::size_t firstKept_;  ///< The units from this one on stay gathered for backward.
    Collectives collectives_;
    std::vector<const ShardUnit*> backwardOrder_;
};

}  // namespace

void communicateByLayer(Step& step, const std::vector<ShardUnit>& units, Shards& shards) {
    LayerCommunication(step, units, shards).add();
}

}  // namespace tidemark
