#include "analysis/parallel/sharding.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "analysis/forward/leftovers.h"
#include "analysis/parallel/ddp.h"
#include "analysis/parallel/host_state.h"
#include "analysis/parallel/shard_style.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

/// Except under DeepSpeed, ZeRO 1 and 2 reduce a layer at a time, as FSDP does.
class ShardingPass {
public:
    explicit ShardingPass(Step& step)
        : step_(step),
          setup_(step.setup),
          units_(findShardUnits(step)),
          cuts_(shardedStatesOf(step.setup)),
          style_(shardStyleOf(step.setup)),
          firstKept_(findFirstKept()),
          collectives_(step),
          shardOfGradient_(step.storages.size()) {
        for (const ShardUnit& unit : std::views::reverse(units_)) {
            if (!unit.backward.empty()) backwardOrder_.push_back(&unit);
        }
    }

    void run() {
        if (cuts_.weights) {
            markCrossings();
            gatherForForward();
            if (style_.holdsFrozenInputs) holdFrozenInputs();
        }
        if (cuts_.optimizer) {
            runBackward();
            addBucket();
        } else {
            reduceInBuckets(step_, units_, collectives_);
        }
        if (cuts_.optimizer && !weightsOnHost() && setup_.optimizer != Optimizer::None) spreadUpdatedWeights();
        if (cuts_.weights) cutWeights();
        for (int kernel = step_.update.begin; kernel < step_.update.end; ++kernel) {
            for (StorageId& read : step_.kernels[kernel].reads) {
                if (shardOfGradient_[read]) read = shardOfGradient_[read];
            }
        }
        step_.kernels[step_.update.begin].seconds = 0;
    }

private:
    std::int64_t shardElements(StorageId weight) const {
        return elementsOf(shardShape(step_.storages[weight].shape, setup_.ranks));
    }

    bool weightsOnHost() const { return setup_.offload.contains(Offload::Weights); }

    enum class Part : std::uint8_t { Weights, Gradients };

    /// A flat buffer of every rank's shards.
    Bytes flatBytes(const ShardUnit& unit, Part part) const {
        Bytes bytes = 0;
        for (const auto& [weight, gradient] : unit.parameters) {
            if (part == Part::Gradients && !gradient) continue;
            const bool wide = part == Part::Gradients && style_.reducesWide;
            bytes +=
                shardElements(weight) * byteWidth(wide ? DType::Float32 : step_.storages[weight].dtype) * setup_.ranks;
        }
        return bytes;
    }

    std::size_t findFirstKept() const {
        std::size_t first = units_.size();
        std::int64_t elements = 0;
        for (; first > 1 && !units_[first - 1].backward.empty(); --first) {
            for (const auto& parameter : units_[first - 1].parameters)
                elements += shardElements(parameter.weight) * setup_.ranks;
            if (elements > style_.keptElements && !(style_.keepsLastLayer && first == units_.size())) break;
        }
        return first;
    }

    /// Starts a unit's all-gather as kernel `at` is reached, into a flat buffer from which its weights are copied.
    int gather(const ShardUnit& unit, int at, Range buffer, Range used) {
        const Bytes bytes = flatBytes(unit, Part::Weights);
        if (style_.gathersInPlace) {
            used.begin = std::min(used.begin, buffer.begin);
        } else {
            collectives_.addBuffer(StorageRole::Weight, bytes, buffer, "all-gather buffer of " + unit.label);
        }
        collectives_.addBuffer(StorageRole::Weight, bytes, used, "gathered weights of " + unit.label);
        SideRun place{.call = unit.call, .at = at};
        if (weightsOnHost()) place.follows = collectives_.overHostLink("weights_to_device", bytes, place);
        return collectives_.allGather(bytes, place);
    }

    void awaitWeights(const ShardUnit& unit, int gathering, int kernel) {
        if (!style_.gathersInPlace) {
            collectives_.copyOut(flatBytes(unit, Part::Weights),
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

    /// The root's kernels cross nothing, since its weights are there throughout.
    void markCrossings() {
        std::vector<std::size_t> unitOf(step_.kernels.size(), 0);
        for (std::size_t unit = 1; unit < units_.size(); ++unit)
            std::fill_n(unitOf.begin() + units_[unit].forward.begin, units_[unit].forward.size(), unit);
        for (int kernel = step_.forward.begin; kernel < step_.forward.end; ++kernel) {
            for (const StorageId read : step_.kernels[kernel].reads) {
                const int creator = step_.storages[read].creator;
                if (creator >= 0 && unitOf[creator] != 0 && unitOf[creator] != unitOf[kernel])
                    step_.kernels[creator].crossesUnits = true;
            }
        }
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
            const Bytes bytes = flatBytes(unit, Part::Gradients);
            SideRun place{.call = unit.call, .at = step_.update.end, .everyMicroBatch = false};
            if (updatesOnHost(setup_)) place.follows = collectives_.overHostLink("weights_to_device", bytes, place);
            if (!cuts_.weights) collectives_.allGather(bytes, place);
        }
    }

    /// The flat copy of a unit's gradients is kept until the next unit has its own ready.
    void reduceScatter(std::size_t position) {
        const ShardUnit& unit = *backwardOrder_[position];
        const Bytes bytes = flatBytes(unit, Part::Gradients);
        if (bytes == 0) return;
        const int ready = unit.backward.end;
        const auto next = std::find_if(backwardOrder_.begin() + std::ptrdiff_t(position) + 1, backwardOrder_.end(),
                                       [&](const ShardUnit* later) { return flatBytes(*later, Part::Gradients) > 0; });
        const int freed = next != backwardOrder_.end() ? (*next)->backward.end : step_.backward.end + 1;
        if (style_.bucketElements == 0)
            collectives_.addBuffer(StorageRole::Gradient, bytes, {ready, freed},
                                   "reduce-scatter buffer of " + unit.label);
        // Whole gradients add up locally until the last micro-batch, as under `no_sync`.
        SideRun place{.call = unit.call, .at = ready, .everyMicroBatch = cuts_.gradients};
        place.follows = collectives_.copyIn(bytes, place);
        place.before = step_.update.begin;
        place.follows = collectives_.reduceScatter(bytes, place);
        if (updatesOnHost(setup_)) collectives_.overHostLink("gradients_to_host", bytes, place);
        for (const auto& [weight, gradient] : unit.parameters) {
            if (cuts_.gradients && gradient) cutGradient(weight, gradient, ready);
        }
    }

    void cutGradient(StorageId weight, StorageId gradient, int ready) {
        Storage shard = shardOf({weight, gradient});
        Storage& whole = step_.storages[gradient];
        const bool bucketed = style_.bucketElements > 0;
        ready = std::max(bucketed ? 0 : ready, completedAt(whole) + 1);
        shard.lastUse = std::exchange(whole.lastUse, ready - 1);
        shard.role = StorageRole::Gradient;
        shard.onHost = updatesOnHost(setup_);
        shard.creator = bucketed ? step_.backward.begin : ready;
        if (setup_.accumulate > 1 || (bucketed && cuts_.weights)) shard.creator = -1;
        shard.precedesRepeats = true;
        step_.modelStateBytes += shard.bytes - whole.bytes;
        shardOfGradient_[gradient] = step_.storages.add(std::move(shard));
    }

    /// Under mixed precision a frozen weight stays as it was loaded.
    Storage shardOf(const ShardUnit::Parameter& parameter) const {
        Storage shard = step_.storages[parameter.weight];
        if (style_.wideShards && isFloating(shard.dtype))
            shard.dtype = parameter.gradient ? DType::Float32 : step_.graph->tensors[shard.tensor].dtype;
        shard.bytes = setup_.device.allocationBytes(shardElements(parameter.weight) * byteWidth(shard.dtype));
        shard.shape = shardShape(shard.shape, setup_.ranks);
        return shard;
    }

    void cutWeights() {
        for (const ShardUnit& unit : units_) {
            for (const ShardUnit::Parameter& parameter : unit.parameters) {
                Storage shard = shardOf(parameter);
                shard.onHost = weightsOnHost();
                step_.modelStateBytes += shard.bytes - step_.storages[parameter.weight].bytes;
                step_.storages[parameter.weight] = std::move(shard);
            }
        }
    }

    Step& step_;
    const Setup& setup_;
    const std::vector<ShardUnit> units_;
    const ShardedStates cuts_;
    const ShardStyle style_;
    const std::size_t firstKept_;  ///< The units from this one on stay gathered for backward.
    Collectives collectives_;
    std::vector<const ShardUnit*> backwardOrder_;
    Table<StorageId, StorageId> shardOfGradient_;
};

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
    if (setup.sharding == Sharding::None) {
        if (setup.ranks != 1) refuse("{} ranks need a way to share the work: choose DDP or a ZeRO stage", setup.ranks);
    } else if (setup.ranks < 2) {
        refuse("{} needs at least 2 ranks; say how many devices share the work, as in --ranks 8", label);
    } else if (setup.device.linkBytesPerSecond <= 0) {
        refuse("{} needs a link between devices, and {} has no 'link_bytes_per_second'", label, setup.device.label);
    }
}

Shape shardShape(const Shape& whole, int ranks) {
    Shape shape = !whole.empty() && whole[0] >= ranks ? whole : Shape{elementsOf(whole)};
    shape[0] = (shape[0] + ranks - 1) / ranks;
    return shape;
}

void shardStep(Step& step) {
    if (!isSharded(step.setup)) return;
    ShardingPass(step).run();
    settleHostState(step);
}

}  // namespace tidemark
