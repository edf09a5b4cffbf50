#include "analysis/timing/costs.h"

#include <utility>

#include "analysis/step/pipeline_run.h"

namespace tidemark {

Costs costsOf(const Step& step, const Evaluation& plain) {
    const Graph& graph = *step.graph;
    Costs costs{Table<OpId, Cost>(graph.ops.size()), Table<CallId, Cost>(graph.calls.size()),
                std::vector<Bytes>(step.kernels.size())};
    for (const Kernel& kernel : step.kernels) {
        if (!kernel.op) continue;
        Cost& cost = costs.ops[kernel.op];
        if (kernel.phase == Phase::Forward) {
            cost.forwardSeconds += kernel.seconds;
        } else {
            cost.backwardSeconds += kernel.seconds;
        }
        cost.matrixFlops += kernel.matrixFlops;
    }
    for (const Lifetime& lifetime : plain.schedule.lifetimes) {
        if (!lifetime.storage || lifetime.category != Category::Saved || !plain.outlastsForward(lifetime)) continue;
        const int creator = step.storages[lifetime.storage].creator;
        if (!step.isForward(creator)) continue;
        // Other micro-batches in flight belong to a whole pipeline stage.
        if (step.pipeline && step.pipeline->stages[step.pipeline->stageOf(creator)].inFlight == lifetime.storage)
            continue;
        costs.savedByKernel[creator] += lifetime.bytes;
        if (const OpId maker = step.kernels[creator].op) costs.ops[maker].savedBytes += lifetime.bytes;
    }
    Table<StorageId, char> counted(step.storages.size(), 0);
    for (const OpId id : graph.ops.ids()) {
        for (const TensorId input : graph.ops[id].inputs) {
            const StorageId storage = step.storageOf[input];
            if (graph.tensors[input].role != TensorRole::Parameter || std::exchange(counted[storage], 1) != 0) continue;
            costs.ops[id].parameterBytes += step.storages[storage].bytes;
        }
    }
    const auto addTo = [](Cost& total, const Cost& part) {
        total.forwardSeconds += part.forwardSeconds;
        total.backwardSeconds += part.backwardSeconds;
        total.matrixFlops += part.matrixFlops;
        total.savedBytes += part.savedBytes;
        total.parameterBytes += part.parameterBytes;
    };
    for (const OpId id : graph.ops.ids()) addTo(costs.calls[graph.ops[id].call], costs.ops[id]);
    for (CallId id{graph.calls.count() - 1}; id.value > 0; --id.value)
        addTo(costs.calls[graph.calls[id].parent], costs.calls[id]);
    return costs;
}

}  // namespace tidemark
