#pragma once

#include "analysis/ops/onnx/call.h"

// Joining and cutting, which tensors, sequences and loops all need.
namespace tidemark::onnx {

/// These two fold their result or emit the call that makes it.
Operand concatenate(Call& c, const Operands& parts, std::int64_t axis);
Operand stack(Call& c, const Operands& parts, std::int64_t axis);

/// `count` sizes of `each` that come to `whole`, the last ones smaller.
Shape evenSizes(std::int64_t whole, std::int64_t each, std::int64_t count);

/// The shapes of the parts, with their elements if those of `x` are known.
Operands partsOf(const Operand& x, int dim, const Shape& sizes);

/// The slices of `x` along a dimension, which they lose.
Operands unbind(Call& c, const Operand& x, int dim);

}  // namespace tidemark::onnx
