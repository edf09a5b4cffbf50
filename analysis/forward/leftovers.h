#pragma once

#include "analysis/ops/tracer.h"

namespace tidemark {

/// What Python still refers to when the forward pass has ended.
struct Leftovers {
    struct Stored {
        Value value;
        int replacesAfter;  ///< The last kernel that the previous step's tensor lives to see, or -1.
    };

    struct Held {
        StorageId storage;
        int until;  ///< A kernel.
    };

    Values returned;
    Values leaves;  ///< Made by the forward pass. Autograd holds them, with their gradients, as long as the loss.
    std::vector<Stored> stored;  ///< In a module's attribute or the like, until the next step replaces it.
    std::vector<Held> held;      ///< By a recorded step, through one of its backward passes.
};

/// Makes a storage last until this kernel, whatever the plan.
void holdBeyondForward(Step& step, StorageId id, int until);

/// Makes them last whatever the plan, and adds what the previous step left. Call it when all kernels have run.
void holdLeftovers(Step& step, Tracer& tracer, const Leftovers& leftovers);

}  // namespace tidemark
