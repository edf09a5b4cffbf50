#include "analysis/parallel/sharding.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "analysis/ops/layout.h"
#include "analysis/parallel/link.h"
#include "analysis/parallel/shard_units.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

/// Follows DistributedDataParallel and `fully_shard`. ZeRO 1 and 2 reduce a layer at a time, as the latter does.
class ShardingPass {
public:
    explicit ShardingPass(Step& step)
        : step_(step),
          setup_(step.setup),
          units_(findShardUnits(step)),
          everyBatch_(step),
          lastBatch_(step),
          shardOfGradient_(step.storages.size()) {
        for (const ShardUnit& unit : std::views::reverse(units_)) {
            if (!unit.backward.empty()) backwardOrder_.push_back(&unit);
        }
    }

    void run() {
        if (setup_.sharding == Sharding::Zero3) gatherForForward();
        if (setup_.sharding == Sharding::Ddp) {
            reduceBuckets();
        } else {
            runBackward();
        }
        if (setup_.sharding == Sharding::Zero3) cutWeights();
        for (int kernel = step_.update.begin; kernel < step_.update.end; ++kernel) {
            for (StorageId& read : step_.kernels[kernel].reads) {
                if (shardOfGradient_[read]) read = shardOfGradient_[read];
            }
        }
        addUpTime();
    }

private:
    Bytes shardBytes(StorageId weight) const {
        const Storage& storage = step_.storages[weight];
        return elementsOf(shardShape(storage.shape, setup_.ranks)) * byteWidth(storage.dtype);
    }

    /// A flat buffer of every rank's shards.
    Bytes flatBytes(const ShardUnit& unit, bool trainedOnly) const {
        Bytes bytes = 0;
        for (const auto& [weight, gradient] : unit.parameters) {
            if (gradient || !trainedOnly) bytes += shardBytes(weight) * setup_.ranks;
        }
        return bytes;
    }

    /// No kernel makes it, but it lives while `kernels` run. A range from -1 is there before the step.
    StorageId addBuffer(StorageRole role, Bytes bytes, Range kernels, std::string note) {
        if (bytes == 0 || kernels.empty()) return {};
        return step_.storages.add({.bytes = setup_.device.allocationBytes(bytes),
                                   .role = role,
                                   .dtype = DType::Opaque,
                                   .shape = {bytes},
                                   .creator = kernels.begin,
                                   .lastUse = kernels.end - 1,
                                   .note = std::move(note),
                                   .precedesRepeats = kernels.begin >= step_.backward.begin});
    }

    /// The flat buffer that receives a unit's weights, and the copy from it that its kernels use.
    void addGather(const ShardUnit& unit, Range buffer, Range copy) {
        const Bytes bytes = flatBytes(unit, false);
        addBuffer(StorageRole::Weight, bytes, buffer, "all-gather buffer of " + unit.label);
        addBuffer(StorageRole::Weight, bytes, copy, "gathered weights of " + unit.label);
        copiedEveryBatch_ += bytes;
    }

    /// The root stays gathered until backward ends. A buffer is kept until the next gather, which it overlaps.
    void gatherForForward() {
        int issued = 0;
        for (std::size_t i = 0; i < units_.size(); ++i) {
            const ShardUnit& unit = units_[i];
            const int begin = unit.forward.begin;
            const int next = i + 1 < units_.size() ? units_[i + 1].forward.begin : step_.forward.end;
            addGather(unit, {begin, next}, i == 0 ? Range{0, step_.backward.end} : unit.forward);
            everyBatch_.waitFor(everyBatch_.send(flatBytes(unit, false), issued), begin);
            issued = begin;
        }
    }

    /// Each layer starts the gather of the one before it. The root comes last in `backwardOrder_`.
    void runBackward() {
        const std::size_t gathered = setup_.sharding == Sharding::Zero3 ? backwardOrder_.size() : 0;
        double arrival = 0;
        const auto prefetch = [&](std::size_t i, int kernel) {
            if (i + 1 >= gathered) return;
            const ShardUnit& unit = *backwardOrder_[i];
            addGather(unit, {kernel, unit.backward.begin}, unit.backward);
            arrival = everyBatch_.send(flatBytes(unit, false), kernel);
        };
        prefetch(0, step_.backward.begin);
        for (std::size_t i = 0; i < backwardOrder_.size(); ++i) {
            const Range kernels = backwardOrder_[i]->backward;
            if (i + 1 < gathered) everyBatch_.waitFor(arrival, kernels.begin);
            prefetch(i + 1, kernels.begin);
            reduceScatter(i);
        }
        everyBatch_.waitForAll(step_.backward.end);
        lastBatch_.waitForAll(step_.backward.end);
        if (setup_.sharding == Sharding::Zero3 || setup_.optimizer == Optimizer::None) return;
        for (const ShardUnit& unit : units_) lastBatch_.send(flatBytes(unit, true), step_.update.end);
        lastBatch_.waitForAll(step_.update.end);
    }

    /// The flat copy of a unit's gradients is kept until the next unit has its own ready.
    void reduceScatter(std::size_t position) {
        const ShardUnit& unit = *backwardOrder_[position];
        const Bytes bytes = flatBytes(unit, true);
        if (bytes == 0) return;
        const int ready = unit.backward.end;
        const auto next = std::find_if(backwardOrder_.begin() + std::ptrdiff_t(position) + 1, backwardOrder_.end(),
                                       [&](const ShardUnit* later) { return flatBytes(*later, true) > 0; });
        const int freed = next != backwardOrder_.end() ? (*next)->backward.end : step_.backward.end + 1;
        addBuffer(StorageRole::Gradient, bytes, {ready, freed}, "reduce-scatter buffer of " + unit.label);
        const bool cuts = setup_.sharding >= Sharding::Zero2;
        (cuts ? everyBatch_ : lastBatch_).send(bytes, ready);
        (cuts ? copiedEveryBatch_ : copiedOnce_) += bytes;
        for (const auto& [weight, gradient] : unit.parameters) {
            if (cuts && gradient) cutGradient(weight, gradient, ready);
        }
    }

    void cutGradient(StorageId weight, StorageId gradient, int ready) {
        Storage shard = shardOf(weight);
        Storage& whole = step_.storages[gradient];
        ready = std::max(ready, whole.creator + 1);
        whole.lastUse = ready - 1;
        shard.role = StorageRole::Gradient;
        shard.creator = setup_.accumulate > 1 ? -1 : ready;
        shard.precedesRepeats = true;
        step_.modelStateBytes += shard.bytes - whole.bytes;
        shardOfGradient_[gradient] = step_.storages.add(std::move(shard));
    }

    Storage shardOf(StorageId weight) const {
        Storage shard = step_.storages[weight];
        shard.bytes = setup_.device.allocationBytes(shardBytes(weight));
        shard.shape = shardShape(shard.shape, setup_.ranks);
        return shard;
    }

    void cutWeights() {
        for (const ShardUnit& unit : units_) {
            for (const ShardUnit::Parameter& parameter : unit.parameters) {
                Storage shard = shardOf(parameter.weight);
                step_.modelStateBytes += shard.bytes - step_.storages[parameter.weight].bytes;
                step_.storages[parameter.weight] = std::move(shard);
            }
        }
    }

    /// Buckets hold a second copy of the gradients, in the order in which backward finishes them.
    void reduceBuckets() {
        constexpr Bytes firstBucket = Bytes{1} << 20;
        constexpr Bytes laterBuckets = Bytes{25} << 20;
        std::vector<std::pair<int, Bytes>> finished;
        for (const ShardUnit& unit : units_) {
            for (const ShardUnit::Parameter& parameter : unit.parameters) {
                if (!parameter.gradient) continue;
                const Storage& gradient = step_.storages[parameter.gradient];
                finished.emplace_back(gradient.writers.empty() ? gradient.creator : gradient.writers.back(),
                                      gradient.bytes);
            }
        }
        std::ranges::sort(finished);
        Bytes filled = 0;
        for (const auto& entry : finished) {
            filled += entry.second;
            if (filled < (copiedOnce_ == 0 ? firstBucket : laterBuckets) && &entry != &finished.back()) continue;
            addBuffer(StorageRole::Gradient, filled, {-1, step_.update.end}, "DDP bucket");
            lastBatch_.send(filled, entry.first + 1);  // An all-reduce is a reduce-scatter and an all-gather.
            lastBatch_.send(filled, entry.first + 1);
            copiedOnce_ += 2 * std::exchange(filled, 0);
        }
        lastBatch_.waitForAll(step_.backward.end);
    }

    void addUpTime() {
        const double batches = setup_.mode == Mode::Train ? setup_.accumulate : 1;
        const auto inStep = [&](auto each, auto once) {
            return batches * static_cast<double>(each) + static_cast<double>(once);
        };
        const auto asBytes = [](double bytes) { return static_cast<Bytes>(std::min(bytes, 0x1p62)); };
        const Communication& each = everyBatch_.total();
        const Communication& once = lastBatch_.total();
        step_.communication = {asBytes(inStep(each.bytes, once.bytes)), inStep(each.seconds, once.seconds),
                               inStep(each.exposedSeconds, once.exposedSeconds)};
        Kernel& waiting = step_.kernels[step_.update.begin];
        waiting.bytesMoved = asBytes(2 * inStep(copiedEveryBatch_, copiedOnce_));
        waiting.seconds =
            step_.communication.exposedSeconds + static_cast<double>(waiting.bytesMoved) / setup_.device.bytesPerSecond;
    }

    Step& step_;
    const Setup& setup_;
    const std::vector<ShardUnit> units_;
    std::vector<const ShardUnit*> backwardOrder_;
    Link everyBatch_;
    Link lastBatch_;  ///< Whole gradients add up locally until the last micro-batch, as under `no_sync`.
    Bytes copiedEveryBatch_ = 0, copiedOnce_ = 0;  ///< Into and out of flat buffers.
    Table<StorageId, StorageId> shardOfGradient_;
};

}  // namespace

void checkSharding(const Setup& setup) {
    const std::string_view label = choiceOf(setup.sharding).label;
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
    if (step.setup.sharding != Sharding::None) ShardingPass(step).run();
}

}  // namespace tidemark
