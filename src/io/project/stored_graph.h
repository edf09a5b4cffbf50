#pragma once

#include <stop_token>

#include "analysis/graph/graph.h"

namespace tidemark {

/// A graph from any reader as lines of JSON, with all that a step is built from. Source lines lose their folders.
std::string storedGraphText(const Graph& graph, const std::stop_token& stop = {});

/// Throws InputError unless the text is a sound graph.
Graph readStoredGraph(std::string_view text, const std::stop_token& stop = {});

/// Sets producers and children, which are not stored, and refuses a graph that breaks what the readers guarantee.
void completeStoredGraph(Graph& graph);

}  // namespace tidemark
