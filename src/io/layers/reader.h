#pragma once

#include <stop_token>

#include "analysis/graph/graph.h"
#include "src/io/json_view.h"

namespace tidemark {

/// Reads a graph in Tidemark's own format: a list of layers, alone or as the `layers` of an object. Throws InputError.
Graph readLayers(JsonView document, const std::stop_token& stop = {});

}  // namespace tidemark
