#pragma once

#include "analysis/graph/graph.h"

namespace tidemark {

/// Moves each operator after those that it reads from or waits for, otherwise keeping their order, and links
/// producers. Throws InputError as `linkProducers` does.
void orderOperators(Graph& graph);

}  // namespace tidemark
