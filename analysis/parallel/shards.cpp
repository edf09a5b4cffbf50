#include "analysis/parallel/shards.h"

#include <utility>

#include "analysis/graph/layout.h"
#include "analysis/parallel/sharding.h"

namespace tidemark {

Shards::Shards(Step& step) : step_(step), style_(shardStyleOf(step.setup)), shardOfGradient_(step.storages.size()) {}

std::int64_t Shards::paddedElements(const Storage& weight) const {
    const int shards = shardCountOf(step_.setup, weight);
    return elementsOf(shardShape(weight.shape, shards)) * shards;
}

std::int64_t Shards::elementsIn(const ShardUnit& unit) const {
    std::int64_t elements = 0;
    for (const ShardUnit::Parameter& parameter : unit.parameters)
        elements += paddedElements(step_.storages[parameter.weight]);
    return elements;
}

FlatBytes Shards::flat(const ShardUnit& unit, Part part, FlatBytes bytes) const {
    const bool wide = part == Part::Gradients && style_.reducesWide;
    for (const ShardUnit::Parameter& parameter : unit.parameters) {
        if (part != Part::Weights && !parameter.gradient) continue;
        const Storage& weight = step_.storages[parameter.weight];
        bytes.add(weight, paddedElements(weight) * byteWidth(wide ? DType::Float32 : weight.dtype));
    }
    return bytes;
}

void Shards::cutGradient(const ShardUnit::Parameter& parameter, int ready, int made) {
    Storage shard = shardOf(parameter);
    Storage& whole = step_.storages[parameter.gradient];
    shard.lastUse = std::exchange(whole.lastUse, ready - 1);
    shard.role = StorageRole::Gradient;
    shard.onHost = updatesOnHost(step_.setup);
    shard.creator = made;
    shard.precedesRepeats = true;
    step_.modelStateBytes += shard.bytes - whole.bytes;
    shardOfGradient_[parameter.gradient] = step_.storages.add(std::move(shard));
}

/// Under mixed precision a frozen weight stays as it was loaded.
Storage Shards::shardOf(const ShardUnit::Parameter& parameter) const {
    Storage shard = step_.storages[parameter.weight];
    if (style_.wideShards && isFloating(shard.dtype))
        shard.dtype = parameter.gradient ? DType::Float32 : step_.graph->tensors[shard.tensor].dtype;
    shard.shape = shardShape(shard.shape, shardCountOf(step_.setup, shard));
    shard.bytes = step_.setup.device.allocationBytes(elementsOf(shard.shape) * byteWidth(shard.dtype));
    return shard;
}

void Shards::cutWeights(const std::vector<ShardUnit>& units) {
    for (const ShardUnit& unit : units) {
        for (const ShardUnit::Parameter& parameter : unit.parameters) {
            Storage shard = shardOf(parameter);
            shard.onHost = step_.setup.offload.contains(Offload::Weights);
            step_.modelStateBytes += shard.bytes - step_.storages[parameter.weight].bytes;
            step_.storages[parameter.weight] = std::move(shard);
        }
    }
}

void Shards::redirectUpdate() {
    for (int kernel = step_.update.begin; kernel < step_.update.end; ++kernel) {
        for (StorageId& read : step_.kernels[kernel].reads) {
            if (shardOfGradient_[read]) read = shardOfGradient_[read];
        }
    }
}

}  // namespace tidemark
