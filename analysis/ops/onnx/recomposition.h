#pragma once

#include "analysis/graph/graph.h"

namespace tidemark::onnx {

/// PyTorch's exporters write attention, GELU, SiLU and LayerNorm as several operators each, which would save far more
/// for backward than the one that trains. Puts that one back in a lowered graph, and drops its parts. `sourceOf` has an
/// entry for each operator, before and after.
void recompose(Graph& lowered, Table<OpId, OpId>& sourceOf);

}  // namespace tidemark::onnx
