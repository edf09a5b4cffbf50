#pragma once

#include "analysis/ops/tracer.h"

namespace tidemark {

/// Makes the parameters, buffers, constants and inputs, frozen and converted as the setup says. Throws InputError.
Table<TensorId, Value> placeResidents(Step& step, Tracer& tracer);

}  // namespace tidemark
