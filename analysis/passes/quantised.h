#pragma once

#include "analysis/passes/draft.h"

namespace tidemark {

/// Packs the frozen matrices that only linear layers or experts use, except a language model's head, and makes those
/// layers bitsandbytes'. Throws InputError if there are none.
void quantiseFrozen(Draft& draft);

}  // namespace tidemark
