#pragma once

#include <stop_token>

#include "src/io/json.h"

namespace tidemark {

/// The document for `readLayers` that a DOT file's nodes, edges, clusters and attributes amount to. Throws InputError.
Json layersFromDot(std::string_view text, const std::stop_token& stop = {});

}  // namespace tidemark
