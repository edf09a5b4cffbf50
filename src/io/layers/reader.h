#pragma once

#include <functional>
#include <stop_token>

#include "analysis/graph/graph.h"
#include "src/io/json.h"

namespace tidemark {

/// Reads a graph in Tidemark's own format: a list of layers, alone or as the `layers` of an object. Throws InputError.
Graph readLayers(const Json& document, const std::stop_token& stop = {});

/// Layers that are made as they are asked for. Each need last only until the next is.
struct LayerList {
    std::size_t size = 0;
    std::function<const Json&(std::size_t index)> at;
};

/// The same, with the layers apart from the document's other fields.
Graph readLayers(const Json& header, const LayerList& list, const std::stop_token& stop);

}  // namespace tidemark
