#include "src/io/pt2/tying.h"

#include <algorithm>

namespace tidemark {

WeightTying::WeightTying(Graph& graph) : graph_(graph) {
    for (const TensorId id : graph.tensors.ids()) {
        if (!graph.tensors[id].path.empty()) byPath_[graph.tensors[id].path] = id;
    }
}

TensorId WeightTying::find(const std::string& path) const {
    const auto found = byPath_.find(path);
    return found != byPath_.end() ? found->second : TensorId();
}

void WeightTying::tie(const std::vector<std::string>& paths) {
    TensorId first;
    for (const std::string& path : paths) {
        const auto found = byPath_.find(path);
        if (found == byPath_.end() || found->second == first || graph_.tensors[found->second].tiedTo) continue;
        Tensor& tensor = graph_.tensors[found->second];
        if (!first) first = found->second;
        // Tensors that share a storage but not a shape are parts of one flat buffer.
        const bool same =
            std::ranges::equal(tensor.shape, graph_.tensors[first].shape, {}, &Size::exported, &Size::exported);
        if (first != found->second && same) tensor.tiedTo = first;
    }
}

void WeightTying::readTying(const Json& config) {
    std::map<std::string, std::vector<std::string>> sharers;
    for (const auto& item : config.items()) {
        const Json meta = item.value().value("tensor_meta", Json());
        sharers[item.value().at("path_name").dump() + (meta.is_object() ? meta.at("storage_offset").dump() : "")]
            .push_back(item.key());
    }
    // Without real weights torch files them all under one name, which says nothing about tying.
    const bool weightless = config.size() > 2 && sharers.size() == 1;
    if (!weightless) {
        for (const auto& [storage, paths] : sharers) tie(paths);
    } else {
        inferTying();
    }
}

/// An export uses one name of a tied weight throughout, so a module then reads a parameter that is not its own.
void WeightTying::inferTying() {
    Table<TensorId, char> read(graph_.tensors.size(), 0);
    for (const Op& op : graph_.ops) {
        for (const TensorId input : op.inputs) read[input] = 1;
    }
    for (const Op& op : graph_.ops) {
        for (const TensorId input : op.inputs) {
            const std::string& path = graph_.tensors[input].path;
            if (graph_.tensors[input].role != TensorRole::Parameter) continue;
            const std::string own = fmt::format("{}.{}", graph_.calls[op.call].path, path.substr(path.rfind('.') + 1));
            if (const auto twin = byPath_.find(own); twin != byPath_.end() && read[twin->second] == 0)
                tie(twin->second < input ? std::vector{own, path} : std::vector{path, own});
        }
    }
    graph_.assumptions.emplace_back(
        "The file does not list tied weights, so some may be counted twice; tidemark.capture records them.");
}

}  // namespace tidemark
