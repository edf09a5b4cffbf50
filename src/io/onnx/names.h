#pragma once

#include <unordered_map>

#include "src/io/name_map.h"
#include "src/io/onnx/messages.h"

namespace tidemark::onnx {

/// A graph being filled: the model's, or a body within it.
struct Level {
    Graph& graph;
    Level* outer = nullptr;
    std::vector<TensorId> captures;              ///< The outer graph's tensors that it reads.
    std::unordered_map<int, TensorId> standIns;  ///< Its input for each of those.
};

/// A tensor of some level. Without an id it is an optional input that is left out.
struct Reference {
    Level* owner = nullptr;
    TensorId id;

    Tensor& tensor() const { return owner->graph.tensors[id]; }
};

/// The tensor as this level knows it. One from further out becomes an input of each body on the way.
inline TensorId reach(Level& level, Reference reference) {
    if (!reference.id || reference.owner == &level) return reference.id;
    const TensorId outer = reach(*level.outer, reference);
    const auto [standIn, fresh] = level.standIns.try_emplace(outer.value);
    if (fresh) {
        standIn->second = level.graph.tensors.add({.name = reference.tensor().name, .role = TensorRole::Input});
        level.graph.inputs.push_back(standIn->second);
        level.captures.push_back(outer);
    }
    return standIn->second;
}

using Attributes = std::unordered_map<std::string_view, AttributeMessage>;

/// What names mean in one graph, body or function.
struct Names {
    Level& level;
    const Names* outer = nullptr;            ///< A function sees nothing outside itself.
    const Attributes* attributes = nullptr;  ///< Those of the function call that it is within.
    std::string prefix;                      ///< Keeps its names apart from the model's own.
    CallId scope;                            ///< For nodes that name none.
    int depth = 0;
    NameMap<Reference, std::string_view> tensors;

    const Reference* find(std::string_view name) const {
        const auto found = tensors.find(name);
        return found != tensors.end() ? &found->second : outer != nullptr ? outer->find(name) : nullptr;
    }
};

}  // namespace tidemark::onnx
