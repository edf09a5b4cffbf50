#include "analysis/ops/transformer_engine.h"

#include <algorithm>

#include "analysis/ops/primitives.h"

namespace tidemark::engine {

Value rmsNorm(Tracer& t, Value x, Value weight) {
    Values inputs{x};
    if (weight != nullptr) inputs.push_back(weight);
    const Layout scales = contiguousLayout({x->elements() / std::max<std::int64_t>(x->size(-1), 1)}, DType::Float32);
    return runSimple(t, {{"_fused_rms_norm"},
                         {.name = "_fused_rms_norm_backward", .passes = 5.0 / 3},
                         inputs,
                         inputs,
                         {contiguousLayout(x->shape, x->dtype), scales}})
        .front();
}

Value rope(Tracer& t, Value x, Value cos, Value sin) {
    return runSimple(t, {{"fused_rope"}, {"fused_rope_backward"}, {x, cos, sin}, {cos, sin}, {layoutLike(*x)}}).front();
}

Value gatedProduct(Tracer& t, Value gate, Value up) {
    const Values inputs{gate, up};
    return runSimple(t, {{"swiglu"}, {"swiglu_backward"}, inputs, inputs, {contiguousLayout(gate->shape, gate->dtype)}})
        .front();
}

}  // namespace tidemark::engine
