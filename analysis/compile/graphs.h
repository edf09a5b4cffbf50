#pragma once

#include "analysis/ops/tracer.h"

namespace tidemark {

/// Before the step is run: tells the tracer which operators go into which graph, as TorchDynamo would cut them, and
/// narrows the step's target to what a plan can reach there. Throws InputError if there is nothing to compile.
void cutGraphs(Step& step, Tracer& tracer);

}  // namespace tidemark
