#pragma once

#include "analysis/ops/tracer.h"

// Transformer Engine's fused kernels, as Megatron-LM calls them. Each saves its inputs and allocates its gradients.
namespace tidemark::engine {

Value rmsNorm(Tracer& t, Value x, Value weight);  ///< `weight` may be null.
Value rope(Tracer& t, Value x, Value cos, Value sin);
Value gatedProduct(Tracer& t, Value gate, Value up);

}  // namespace tidemark::engine
