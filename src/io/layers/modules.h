#pragma once

#include "analysis/graph/scopes.h"
#include "src/io/json_view.h"

namespace tidemark::layers {

/// A list names each call around the layer. A path stands for each of its prefixes. A layer without an operator
/// is a module in itself, so that a marker can stand on either side of it.
CallId scopeOfLayer(Scopes& scopes, JsonView entry, const std::string& name);

/// Gives the graph's calls what the document's `modules` say of them.
void describeCalls(Graph& graph, JsonView modules);

}  // namespace tidemark::layers
