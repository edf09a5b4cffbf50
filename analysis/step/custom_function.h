#pragma once

#include "analysis/ops/tracer.h"

// A model's own `autograd.Function`: its operators run without gradients, and one node stands for them all.
namespace tidemark {

/// Notes the function on its operators. An enclosing function must be marked after those within it.
void markCustomFunction(Graph& graph, OpId first, OpId last, std::vector<TensorId> saved);

/// If operator `id`, which has just run, ends a function: records its node. `firstKernel` is by operator.
void finishCustomFunction(Tracer& t, OpId id, Table<TensorId, Value>& values, const std::vector<int>& firstKernel);

}  // namespace tidemark
