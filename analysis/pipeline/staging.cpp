#include "analysis/pipeline/staging.h"

#include <fmt/format.h>

#include <map>

#include "analysis/checkpoint/stages.h"
#include "analysis/graph/step_calls.h"
#include "analysis/pipeline/layers.h"
#include "analysis/pipeline/pass_order.h"
#include "analysis/pipeline/transfers.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

void cutStagesOfPipeline(const Step& step, PipelineRun& pipeline) {
    Stages stretches;
    for (const Range kernels : forwardOfStages(step)) stretches.push_back({.kernels = kernels});
    placeSavesAndBackward(step, stretches);
    int layer = 0;
    for (const int layers : stageLayersOf(step.setup, static_cast<int>(layersOf(*step.graph).size()))) {
        const int index = static_cast<int>(pipeline.stages.size());
        pipeline.stages.push_back(
            {index % pipeline.ranks, {layer, layer + layers}, stretches[index].kernels, stretches[index].backward});
        layer += layers;
    }
    int kernel = step.update.begin;
    for (int rank = 0; rank < pipeline.ranks; ++rank) {
        const int begin = kernel;
        while (kernel < step.update.end && step.kernels[kernel].rank == rank) ++kernel;
        pipeline.updates.push_back({begin, kernel});
    }
}

/// Each rank has its own copy of a weight or an input that several use, and of that weight's gradient and state.
void giveStoragesRanks(Step& step, const PipelineRun& pipeline) {
    constexpr int unseen = -1;
    for (Storage& storage : step.storages)
        storage.rank = storage.creator < 0 ? unseen : step.kernels[storage.creator].rank;
    std::map<std::pair<StorageId, int>, StorageId> copies;
    for (Kernel& kernel : step.kernels) {
        for (StorageId& read : kernel.reads) {
            Storage& storage = step.storages[read];
            if (storage.rank == unseen) storage.rank = kernel.rank;
            if (storage.rank == kernel.rank || (storage.creator >= 0 && storage.role != StorageRole::Gradient))
                continue;
            StorageId& copy = copies[{read, kernel.rank}];
            if (!copy) {
                Storage own = storage;
                own.rank = kernel.rank;
                own.writers.clear();
                const auto& last = pipeline.stages[pipeline.stages.size() - pipeline.ranks + kernel.rank];
                if (own.creator >= 0) own.creator = last.backward.empty() ? -1 : last.backward.end - 1;
                copy = step.storages.add(std::move(own));
            }
            if (kernel.writes == read) kernel.writes = copy;
            read = copy;
        }
    }
    Table<TensorId, int> rankOfTensor(step.graph->tensors.size(), 0);
    for (const Storage& storage : step.storages) {
        if (storage.tensor && storage.rank != unseen) rankOfTensor[storage.tensor] = storage.rank;
    }
    for (Storage& storage : step.storages) {
        if (storage.rank == unseen) storage.rank = storage.tensor ? rankOfTensor[storage.tensor] : 0;
    }
}

void stateAssumptions(Step& step, const PipelineRun& pipeline) {
    std::vector<int> layers;
    for (const PipelineRun::Stage& stage : pipeline.stages) layers.push_back(stage.layers.size());
    if (step.setup.stageLayers.empty() && std::ranges::min(layers) != std::ranges::max(layers)) {
        constexpr std::size_t mostListed = 8;
        const auto [fewest, most] = std::ranges::minmax(layers);
        const std::string split =
            layers.size() <= mostListed
                ? fmt::format("they are split {}", fmt::join(layers, ","))
                : fmt::format("{} stages have {} and the others {}", std::ranges::count(layers, most), most, fewest);
        step.assumptions.push_back(fmt::format("{} layers do not divide into {} stages, so {}.",
                                               pipeline.stages.back().layers.end, layers.size(), split));
    }
    if (step.setup.stage > 0) {
        step.assumptions.push_back(fmt::format(
            "Memory and the verdict are those of pipeline rank {} alone; another may be fuller.", step.setup.stage));
    }
}

}  // namespace

void checkPipeline(const Graph& graph, const Setup& setup) {
    if (setup.pipelineParallel == 1) return;
    if (setup.stagesPerRank < 1) refuse("each rank of a pipeline needs at least one stage");
    if (setup.stage > setup.pipelineParallel)
        refuse("there is no rank {} in a pipeline of {}", setup.stage, setup.pipelineParallel);
    if (recordsUpdates(graph) || std::ranges::count(graph.ops, backwardCall, &Op::type) > 0)
        refuse("a pipeline needs a step with one backward pass and one update");
    if (setup.mode == Mode::Train && setup.updateTime == UpdateTime::InBackward)
        refuse("a pipeline updates after its last micro-batch, not in backward");
    if (!setup.offload.empty()) refuse("offloading is not modelled in a pipeline");
    if (setup.sharder == Sharder::DeepSpeed && (setup.sharding == Sharding::Zero2 || setup.sharding == Sharding::Zero3))
        refuse("DeepSpeed runs no pipeline with ZeRO 2 or 3: the nearest is --shard zero1");
    stageLayersOf(setup, static_cast<int>(layersOf(graph).size()));
    checkMicroBatches(setup);
}

std::vector<std::vector<int>> weightsByRank(const Step& step, std::span<const StorageId> weights) {
    const int ranks = step.setup.pipelineParallel;
    Table<StorageId, int> placeOf(step.storages.size(), -1);
    for (int place = 0; place < std::ssize(weights); ++place) placeOf[weights[place]] = place;
    std::vector<std::vector<int>> places(ranks);
    int stage = 0;
    for (const Range kernels : forwardOfStages(step)) {
        std::vector<int>& own = places[stage++ % ranks];
        for (int kernel = kernels.begin; kernel < kernels.end; ++kernel) {
            for (const StorageId read : step.kernels[kernel].reads) {
                if (placeOf[read] >= 0) own.push_back(placeOf[read]);
            }
        }
    }
    for (std::vector<int>& own : places) {
        std::ranges::sort(own);
        own.erase(std::unique(own.begin(), own.end()), own.end());
    }
    return places;
}

void stagePipeline(Step& step) {
    if (step.setup.pipelineParallel == 1) return;
    const bool megatron = step.setup.recipe == Recipe::Megatron;
    PipelineRun pipeline{.ranks = step.setup.pipelineParallel,
                         .lazyGradients = !megatron,
                         .ofPyTorch = !megatron && step.setup.sharder != Sharder::DeepSpeed};
    cutStagesOfPipeline(step, pipeline);
    for (const PipelineRun::Stage& stage : pipeline.stages) {
        for (const Range kernels : {stage.forward, stage.backward}) {
            for (int kernel = kernels.begin; kernel < kernels.end; ++kernel) step.kernels[kernel].rank = stage.rank;
        }
    }
    giveStoragesRanks(step, pipeline);
    addTransfers(step, pipeline);
    orderPasses(step.setup, pipeline);
    stateAssumptions(step, pipeline);
    step.pipeline = std::make_shared<const PipelineRun>(std::move(pipeline));
}

void countStateByRank(Step& step) {
    if (!step.pipeline) return;
    std::vector<Bytes> bytes(step.pipeline->ranks, 0);
    for (const Storage& storage : step.storages) {
        using enum StorageRole;
        const bool isState = storage.role == Weight || storage.role == OptimizerState || storage.role == Gradient;
        if (isState && storage.tensor && storage.lastUse + 1 == std::ssize(step.kernels))
            bytes[storage.rank] += storage.bytes;
    }
    step.modelStateBytes = step.setup.stage > 0 ? bytes[step.setup.stage - 1] : std::ranges::max(bytes);
}

}  // namespace tidemark
