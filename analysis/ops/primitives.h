#pragma once

#include "analysis/ops/tracer.h"

// Differentiable building blocks. Composite operators and backward formulas are written in these, as in PyTorch.
namespace tidemark {

// views.cpp
Value reshape(Tracer& t, Value x, const Shape& shape);  ///< A view if the strides allow, otherwise a copy.
Value permute(Tracer& t, Value x, const Shape& order);
Value transpose(Tracer& t, Value x, std::int64_t a = -2, std::int64_t b = -1);
Value expand(Tracer& t, Value x, const Shape& shape);
Value narrow(Tracer& t, Value x, Shape shape);  ///< A part of `x` with the same strides.
Value copyAs(Tracer& t, std::string_view kernel, Value x, Layout layout);
Value contiguous(Tracer& t, Value x);
Value cast(Tracer& t, Value x, DType dtype);  ///< Null stays null.

// pointwise.cpp
/// An element-wise kernel that autograd does not see.
Value elementwise(Tracer& t, std::string_view kernel, const Values& inputs, std::optional<DType> dtype = {});
/// `b` may be null, for a number.
Value multiply(Tracer& t, Value a, Value b, bool inPlace = false);
Value add(Tracer& t, Value a, Value b, bool inPlace = false);
Value dropout(Tracer& t, Value x, bool inPlace = false);

// reductions.cpp
Value sumAll(Tracer& t, Value x);
Value softmax(Tracer& t, std::string_view kernel, Value x, DType dtype);

// matrix.cpp
Value matmul(Tracer& t, Value a, Value b);
Value linear(Tracer& t, Value x, Value weight, Value bias);

/// One kernel that makes a gradient for each of `inputs` that needs one.
Values gradientsFor(Tracer& t, const Work& work, const Values& reads, const Values& inputs);

/// The commonest shape of operator: one kernel forward, and one backward that makes every gradient.
struct SimpleOp {
    Work forward;
    Work backward;
    Values inputs;
    Values saved;                 ///< Among the inputs.
    std::vector<Layout> outputs;  ///< The first is differentiable. The others are saved.
    bool savesResult = false;
};

Values runSimple(Tracer& t, SimpleOp op);

}  // namespace tidemark
