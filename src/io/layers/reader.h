#pragma once

#include <stop_token>

#include "analysis/graph/graph.h"
#include "src/io/json.h"

namespace tidemark {

/// Reads a graph in Tidemark's own format: a list of layers, alone or as the `layers` of an object. Throws InputError.
Graph readLayers(const Json& document, const std::stop_token& stop = {});

}  // namespace tidemark
