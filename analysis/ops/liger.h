#pragma once

#include "analysis/ops/tracer.h"

// What Liger Kernel's Triton kernels allocate and save. Most write their gradients over tensors that they were given.
namespace tidemark::liger {

/// `weight` may be null.
Value rmsNorm(Tracer& t, Value x, Value weight);
Value rope(Tracer& t, Value x, Value cos, Value sin);
/// `activation(gate) * up`
Value gatedProduct(Tracer& t, Value gate, Value up);
Value crossEntropy(Tracer& t, Value logits, Value target);
/// The head and its loss, a chunk of tokens at a time. It makes its gradients in forward. `bias` may be null.
Value linearCrossEntropy(Tracer& t, Value hidden, Value weight, Value bias, Value target, DType computed);

}  // namespace tidemark::liger
