#include "analysis/step/weights.h"

#include <regex>

#include "analysis/step/quantised.h"
#include "analysis/step/sizes.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

void freezeMatching(const Graph& graph, const std::string& pattern, const Table<TensorId, Value>& values) {
    constexpr std::size_t longestPath = 1000;  // std::regex recurses once a character.
    bool matched = false;
    try {
        const std::regex expression(pattern);
        for (const TensorId id : graph.tensors.ids()) {
            const Tensor& tensor = graph.tensors[id];
            if (tensor.role != TensorRole::Parameter ||
                !std::regex_search(tensor.path.substr(0, longestPath), expression))
                continue;
            values[id]->requiresGrad = false;
            matched = true;
        }
    } catch (const std::regex_error&) {
        refuse("the pattern to freeze, '{}', is not a regular expression", pattern);
    }
    if (!matched) refuse("the pattern to freeze, '{}', matches no parameter", pattern);
}

}  // namespace

Table<TensorId, Value> placeResidents(Step& step, Tracer& tracer) {
    const Graph& graph = *step.graph;
    Table<TensorId, Value> values(graph.tensors.size(), nullptr);
    for (const TensorId id : graph.tensors.ids()) {
        const Tensor& tensor = graph.tensors[id];
        if (tensor.role == TensorRole::Intermediate || tensor.tiedTo) continue;
        const Layout layout{step.shapes[id], valuesOf(tensor.strides, step), storedType(step.setup, tensor.dtype)};
        Value value =
            tracer.resident(layout, tensor.role == TensorRole::Input ? StorageRole::Input : StorageRole::Weight);
        value->isLeaf = true;
        value->requiresGrad = tensor.requiresGrad && isFloating(tensor.dtype);
        step.storages[value->storage].tensor = id;
        if (tensor.role == TensorRole::Parameter) step.parameterBytes += packedBytes(layout.dtype, layout.elements());
        values[id] = value;
    }
    for (const TensorId id : graph.tensors.ids()) {
        const TensorId twin = graph.tensors[id].tiedTo;
        if (!twin) continue;
        values[id] = values[twin];
        if (values[id] == nullptr) refuse("'{:.200}' is tied to a tensor that is tied itself", graph.tensors[id].name);
    }
    for (const std::string& pattern : step.setup.freeze) freezeMatching(graph, pattern, values);
    if (step.setup.frozenWeights != FrozenWeights::AsTrained) quantiseFrozen(step, values);
    return values;
}

}  // namespace tidemark
