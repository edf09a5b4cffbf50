#pragma once

#include "analysis/ops/tracer.h"

namespace tidemark {

/// Runs the graph's operators on the Tracer, from the values of its parameters and inputs. Fills in the rest of
/// `values`, and the step's call extents and unmodelled operators.
void runForward(Step& step, Tracer& tracer, Table<TensorId, Value>& values);

}  // namespace tidemark
