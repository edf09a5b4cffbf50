// Follows `solve_min_cut` in PyTorch's _functorch/partitioners.py, with one node for each operator.
#include <algorithm>
#include <cmath>

#include "analysis/checkpoint/planner/min_cut.h"
#include "analysis/compile/joint_graph.h"
#include "analysis/graph/layout.h"

namespace tidemark {
namespace {

/// It continues a residual stream: computing that again would tie all layers' backward kernels together.
bool readsFromAfar(const JointGraph& joint, int kernel) {
    const Step& step = joint.step;
    const std::int64_t elements = elementsOf(step.storages[step.kernels[kernel].outputs.front()].shape);
    return std::ranges::any_of(step.kernels[kernel].reads, [&](StorageId read) {
        const int first = joint.readers[read].front();
        return first < kernel && joint.isFused(first) && joint.areApart(first, kernel) &&
               elementsOf(step.storages[read].shape) == elements;
    });
}

bool mayRepeat(const JointGraph& joint, int kernel) {
    if (!joint.compilation.parts[kernel].repeatable || !joint.traits[kernel].cheap) return false;
    // The partitioner judges by its own list what backward can fuse, and pooling is not on it.
    const auto needsMemory = [&](int reader) {
        const KernelTraits& traits = joint.traits[reader];
        return !joint.step.isForward(reader) && !traits.cheap && traits.lowering != Lowering::Reduction;
    };
    return std::ranges::none_of(joint.readers[joint.step.kernels[kernel].outputs.front()], needsMemory) &&
           !readsFromAfar(joint, kernel);
}

}  // namespace

void partition(JointGraph& joint) {
    constexpr double perStepFromBackward = 1.1;
    constexpr int farthest = 100;
    const Step& step = joint.step;
    std::vector<char> allowed(step.forward.end, 0);
    for (int kernel = 0; kernel < step.forward.end; ++kernel)
        allowed[kernel] = static_cast<char>(mayRepeat(joint, kernel));

    // A value that backward needs is cut off from its maker by saving it.
    MinCut cut(2 + step.forward.end + step.storages.count());
    const auto kernelNode = [&](int kernel) { return 2 + kernel; };
    Table<StorageId, int> distances(step.storages.size(), farthest);
    for (int kernel = step.forward.end - 1; kernel >= 0; --kernel) {
        for (const StorageId output : step.kernels[kernel].outputs) {
            if (step.storages[output].role != StorageRole::Activation) continue;
            const int node = 2 + step.forward.end + output.value;
            int& distance = distances[output];
            for (const int reader : joint.readers[output]) {
                if (!step.isForward(reader)) {
                    cut.addEdge(MinCut::source, node, INFINITY);
                    distance = 1;
                } else if (allowed[reader] != 0) {
                    cut.addEdge(kernelNode(reader), node, INFINITY);
                    distance = std::min(distance, distances[step.kernels[reader].outputs.front()] + 1);
                }
            }
            // One that forward never writes would have to be written as well as read.
            const bool written = !joint.isFused(kernel) || joint.isReadByLibrary(output, Phase::Forward) ||
                                 !joint.compilation.values[output].internal;
            const double cost = static_cast<double>(step.storages[output].bytes) * (written ? 1 : 2) *
                                std::pow(perStepFromBackward, distance);
            const bool remade = allowed[kernel] != 0 && output == step.kernels[kernel].outputs.front();
            cut.addEdge(node, remade ? kernelNode(kernel) : MinCut::sink, cost);
        }
    }
    cut.solve();
    for (int kernel = 0; kernel < step.forward.end; ++kernel) {
        if (allowed[kernel] == 0 || !cut.withSource(kernelNode(kernel))) continue;
        joint.compilation.parts[kernel].repeated = true;
        joint.compilation.repeated.push_back(kernel);
    }
}

}  // namespace tidemark
