#pragma once

#include "analysis/ops/rule.h"

// Frozen weights in 8 or 4 bits, laid out as bitsandbytes does. Each product unpacks its weight into a temporary.
namespace tidemark {

/// Packs the frozen matrices that only linear layers use, except a language model's head. Throws InputError if there
/// are none.
void quantiseFrozen(Step& step, const Table<TensorId, Value>& values);

bool hasPackedWeight(const Invocation& call);

/// The rule for a linear layer whose weight is packed.
Values lowerPacked(Step& step, Invocation& call);

}  // namespace tidemark
