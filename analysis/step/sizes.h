#pragma once

#include "analysis/step/step.h"

namespace tidemark {

/// Fills in `step.symbols` and `step.shapes` from the graph and the setup. Throws InputError.
void bindSizes(Step& step);

std::int64_t valueOf(const Size& size, const Step& step);
Shape valuesOf(const std::vector<Size>& sizes, const Step& step);

/// The type in which the setup holds a tensor that was exported as `exported`.
inline DType storedType(const Setup& setup, DType exported) {
    const bool converted = setup.precision == Precision::Bf16 || setup.precision == Precision::Bf16Master;
    return converted && (exported == DType::Float32 || exported == DType::Float16) ? DType::BFloat16 : exported;
}

}  // namespace tidemark
