#pragma once

#include "analysis/passes/draft.h"

namespace tidemark {

/// Megatron-LM's habits beyond its fused kernels: float32 gradients that linear layers add to directly, inputs that
/// are saved before they are gathered, logits that stay narrow, and one kernel to combine experts.
void runAsMegatron(Draft& draft);

}  // namespace tidemark
