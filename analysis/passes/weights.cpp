#include "analysis/passes/weights.h"

#include "analysis/step/sizes.h"
#include "analysis/support/error.h"
#include "analysis/support/pattern.h"

namespace tidemark {

void freezeMatching(const Graph& graph, const std::string& pattern, const Table<TensorId, Value>& values) {
    Values parameters;
    std::vector<std::string_view> paths;
    for (const TensorId id : graph.tensors.ids()) {
        if (graph.tensors[id].role != TensorRole::Parameter) continue;
        parameters.push_back(values[id]);
        paths.emplace_back(graph.tensors[id].path);
    }
    try {
        const std::vector<int> matching = textsMatching(pattern, paths);
        if (matching.empty()) refuse("matches no parameter");
        for (const int index : matching) parameters[index]->requiresGrad = false;
    } catch (const InputError& error) {
        refuse("the pattern to freeze, '{:.200}', {}", pattern, error.what());
    }
}

Table<TensorId, Value> placeResidents(Step& step, Tracer& tracer) {
    const Graph& graph = *step.graph;
    Table<TensorId, Value> values(graph.tensors.size(), nullptr);
    for (const TensorId id : graph.tensors.ids()) {
        const Tensor& tensor = graph.tensors[id];
        if (tensor.role == TensorRole::Intermediate || tensor.tiedTo) continue;
        const Layout layout{step.shapes[id], valuesOf(tensor.strides, step), tensor.dtype};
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
    return values;
}

void changeLayout(Step& step, Value resident, Layout layout) {
    Storage& storage = step.storages[resident->storage];
    const Bytes bytes = packedBytes(layout.dtype, layout.elements());
    if (step.graph->tensors[storage.tensor].role == TensorRole::Parameter)
        step.parameterBytes += bytes - packedBytes(resident->dtype, resident->elements());
    storage.bytes = step.setup.device.allocationBytes(bytes);
    storage.dtype = layout.dtype;
    storage.shape = layout.shape;
    static_cast<Layout&>(*resident) = std::move(layout);
}

}  // namespace tidemark
