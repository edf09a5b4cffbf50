#pragma once

#include "analysis/graph/graph.h"

namespace tidemark {

/// Sets each tensor's producer. Throws InputError for a tensor that is made twice or never, or read before it is made,
/// naming the cycle if there is one.
void linkProducers(Graph& graph);

}  // namespace tidemark
