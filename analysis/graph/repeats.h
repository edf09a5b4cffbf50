#pragma once

#include "analysis/graph/graph.h"

namespace tidemark {

/// Gives a graph without module names a tree of calls. Each stretch of operators that repeats becomes a block
/// ("blocks.3"), and all operators are grouped into layers that each begin where weights are read ("blocks.3.conv_0").
/// Producers must be linked.
void buildCallsFromRepeats(Graph& graph);

}  // namespace tidemark
