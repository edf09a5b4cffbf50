#include "analysis/step/custom_function.h"

#include <algorithm>
#include <numeric>

#include "analysis/graph/arguments.h"
#include "analysis/ops/primitives.h"

namespace tidemark {
namespace {

constexpr std::string_view functionSaves = "function_saves";
constexpr std::string_view functionLength = "function_ops";

/// The most that the storages made by the kernels from `first` on take at once.
Bytes highestBytesSince(const Step& step, int first) {
    std::vector<Bytes> change(step.kernels.size() - first + 1, 0);
    for (int kernel = first; kernel < std::ssize(step.kernels); ++kernel) {
        for (const StorageId output : step.kernels[kernel].outputs) {
            change[kernel - first] += step.storages[output].bytes;
            change[step.storages[output].lastUse - first + 1] -= step.storages[output].bytes;
        }
    }
    std::partial_sum(change.begin(), change.end(), change.begin());
    return std::ranges::max(change);
}

}  // namespace

void markCustomFunction(Graph& graph, OpId first, OpId last, std::vector<TensorId> saved) {
    if (!first || last < first || !graph.ops[last].gradEnabled) return;
    std::erase_if(saved, [&](TensorId id) { return !id || graph.tensors[id].producer > last; });
    for (OpId id = first; id <= last; ++id.value) graph.ops[id].gradEnabled = false;
    graph.ops[last].arguments.push_back({std::string(functionLength), Size{last.value - first.value + 1}});
    graph.ops[last].arguments.push_back({std::string(functionSaves), std::move(saved)});
}

void finishCustomFunction(Tracer& t, OpId id, Table<TensorId, Value>& values, const std::vector<int>& firstKernel) {
    const Graph& graph = *t.step().graph;
    const auto* saves = argumentAs<std::vector<TensorId>>(graph.ops[id], functionSaves);
    const auto* length = argumentAs<Size>(graph.ops[id], functionLength);
    if (saves == nullptr || length == nullptr || t.step().setup.mode != Mode::Train) return;
    const OpId first{id.value + 1 - static_cast<int>(std::clamp<std::int64_t>(length->exported, 1, id.value + 1))};

    Values inputs, outputs, reads;
    for (OpId op = first; op <= id; ++op.value) {
        for (const TensorId input : graph.ops[op].inputs) {
            if (graph.tensors[input].producer < first && std::ranges::count(inputs, values[input]) == 0)
                inputs.push_back(values[input]);
        }
        // Whichever of its tensors are read later are its results.
        for (const TensorId output : graph.ops[op].outputs)
            outputs.push_back(values[output] =
                                  t.untracked(values[output], values[output]->shape, values[output]->strides));
    }
    for (const TensorId saved : *saves) reads.push_back(values[saved]);
    Work backward{.name = "function_backward", .opaque = true};
    for (int kernel = firstKernel.at(first.value); kernel < t.now(); ++kernel)
        backward.matrixFlops += 2 * t.step().kernels[kernel].matrixFlops;
    t.makeOpaque(firstKernel[first.value]);

    t.gradEnabled = true;
    const Node node = t.node(inputs);
    if (!node) return;
    node.save(reads);
    const Bytes resultBytes = t.step().storages[outputs.back()->storage].bytes;
    const Bytes scratch = std::max<Bytes>(0, highestBytesSince(t.step(), firstKernel[first.value]) - resultBytes);
    node.backward(outputs, [&t, backward, inputs, reads, scratch](Values grads) {
        grads.push_back(t.launch({.name = "empty", .passes = 0}, {}, contiguousLayout({scratch}, DType::UInt8)));
        grads.insert(grads.end(), reads.begin(), reads.end());
        return gradientsFor(t, backward, grads, inputs);
    });
    t.assume("The model's own autograd.Function is taken to need as many temporaries in backward as in forward.");
}

}  // namespace tidemark
