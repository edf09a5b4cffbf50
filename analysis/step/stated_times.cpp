#include "analysis/step/stated_times.h"

#include <algorithm>

namespace tidemark {

void applyStatedTimes(Step& step) {
    const Graph& graph = *step.graph;
    if (std::ranges::none_of(graph.ops, [](const Op& op) { return op.forwardSeconds || op.backwardSeconds; })) return;
    const bool allStated = std::ranges::all_of(graph.ops, [](const Op& op) { return op.forwardSeconds.has_value(); });
    for (const Range pass : {step.forward, step.backward}) {
        const std::span kernels = std::span(step.kernels).subspan(pass.begin, pass.size());
        Table<OpId, double> estimated(graph.ops.size(), 0);
        for (Kernel& kernel : kernels) {
            // Each kernel has some share, even on a device that launches in no time.
            if (kernel.op) estimated[kernel.op] += std::max(kernel.seconds, 1e-15);
            // The loss is ours, not the file's: it must not add to measured times.
            if (!kernel.op && allStated) kernel.seconds = 0;
        }
        for (Kernel& kernel : kernels) {
            if (!kernel.op) continue;
            const Op& op = graph.ops[kernel.op];
            const auto stated = kernel.phase == Phase::Forward ? op.forwardSeconds : op.backwardSeconds;
            if (!stated) continue;
            kernel.seconds = *stated * (std::max(kernel.seconds, 1e-15) / estimated[kernel.op]);
            kernel.measured = true;
        }
    }
}

}  // namespace tidemark
