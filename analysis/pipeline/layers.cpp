#include "analysis/pipeline/layers.h"

#include <fmt/format.h>

#include <numeric>

#include "analysis/graph/blocks.h"
#include "analysis/step/pipeline_run.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

/// The last stage has the head and the first most micro-batches, so those are the first to go without a spare layer.
std::vector<int> evenLayers(int layers, int stages) {
    std::vector<int> counts(stages, layers / stages);
    const int spare = layers % stages;
    const int first = spare == stages - 1 ? 0 : stages - 1 - spare;
    for (int stage = first; stage < first + spare; ++stage) ++counts[stage];
    return counts;
}

}  // namespace

std::vector<CallId> layersOf(const Graph& graph) {
    return RepeatedLayers(graph).outermost();
}

int stageCountOf(const Setup& setup) {
    const bool interleaves = setup.pipelineParallel > 1 && setup.pipelineSchedule == PipelineSchedule::Interleaved;
    return setup.pipelineParallel * (interleaves ? setup.stagesPerRank : 1);
}

std::vector<int> stageLayersOf(const Setup& setup, int layers) {
    const int stages = stageCountOf(setup);
    if (stages == 1) return {layers};
    if (layers == 0) refuse("a pipeline cuts a model between its repeated layers, and this graph's modules have none");
    const std::vector<int>& given = setup.stageLayers;
    if (given.empty() && stages <= layers) return evenLayers(layers, stages);
    if (given.empty() || stages > layers + 2) {
        const int ranks = setup.pipelineParallel;
        refuse("{} stages need at least as many layers, and the model has {}: the nearest is {}", stages, layers,
               stages > ranks && ranks <= layers
                   ? fmt::format("--stages-per-rank {}", layers / ranks)
                   : fmt::format("--pipeline-parallel {}", std::max(1, layers / (stages / ranks))));
    }
    const auto total = std::accumulate(given.begin(), given.end(), std::int64_t{0});
    if (std::ssize(given) != stages || total != layers) {
        refuse(
            "--stage-layers gives {} layers to {} stages, and the model has {} for {}{}", total, given.size(), layers,
            stages,
            stages <= layers ? fmt::format(": an even split is {}", fmt::join(evenLayers(layers, stages), ",")) : "");
    }
    if (std::ranges::min(given) < 0 || std::count(given.begin() + 1, given.end() - 1, 0) > 0)
        refuse("only the first and the last stage can do without layers");
    return given;
}

std::vector<std::vector<std::string>> modulesOfStages(const Step& step) {
    std::vector<std::vector<std::string>> modules(step.pipeline->stages.size());
    int reached = 0;
    for (const CallId call : step.graph->calls.ids()) {
        const Range kernels = step.calls[call].kernels;
        if (kernels.empty() || kernels.begin < reached) continue;
        const int stage = step.pipeline->stageOf(kernels.begin);
        if (!step.pipeline->stages[stage].forward.contains(kernels)) continue;
        modules[stage].push_back(step.graph->calls[call].path);
        reached = kernels.end;
    }
    return modules;
}

std::vector<Range> forwardOfStages(const Step& step) {
    const std::vector<CallId> layers = layersOf(*step.graph);
    std::vector<Range> stages;
    std::size_t next = 0;
    for (const int count : stageLayersOf(step.setup, static_cast<int>(layers.size()))) {
        next += count;
        const int end =
            next < layers.size() ? step.calls[layers[next]].kernels.begin : step.calls[layers.back()].kernels.end;
        stages.push_back({stages.empty() ? 0 : stages.back().end, end});
    }
    stages.back().end = step.forward.end;
    if (const auto idle = std::ranges::find_if(stages, &Range::empty); idle != stages.end())
        refuse("stage {} of the pipeline would have no work; give it a layer", idle - stages.begin() + 1);
    return stages;
}

}  // namespace tidemark
