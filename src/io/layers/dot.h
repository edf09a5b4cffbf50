#pragma once

#include <stop_token>
#include <string_view>

#include "analysis/graph/graph.h"

namespace tidemark {

/// Reads a DOT file's nodes, edges, clusters and attributes as layers. Throws InputError.
Graph readDot(std::string_view text, const std::stop_token& stop = {});

}  // namespace tidemark
