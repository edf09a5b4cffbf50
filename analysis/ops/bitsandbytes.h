#pragma once

#include "analysis/ops/tracer.h"

// What bitsandbytes' layers allocate and hold. Each returns the type that it was given.
namespace tidemark {

struct PackedWeight {
    Value packed;
    Shape shape;  ///< Outputs and inputs, of one expert if there are several.
    FrozenWeights format;
    DType computed;  ///< What a 4-bit layer multiplies in.
    std::int64_t experts = 1;
};

Bytes quantisedBytes(const Layout& weight, FrozenWeights format);

/// `bias` may be null. With experts, each takes an equal share of the rows.
Value quantisedLinear(Tracer& t, Value x, const PackedWeight& weight, Value bias);

/// Gated experts as modules of linear layers, the only form that the library quantises: one runs after another.
Value quantisedExperts(Tracer& t, Value rows, const PackedWeight& gateAndUp, const PackedWeight& down);

}  // namespace tidemark
