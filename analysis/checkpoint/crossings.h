#pragma once

#include "analysis/checkpoint/stages.h"
#include "analysis/memory/evaluation.h"

namespace tidemark {

/// The stage that runs a forward kernel.
int stageOf(const Stages& stages, int kernel);

/// The stages that run any of these forward kernels.
inline Range stagesOver(const Stages& stages, Range kernels) {
    return {stageOf(stages, kernels.begin), stageOf(stages, kernels.end - 1) + 1};
}

/// Which places the forward pass's tensors cross. Place `p` lies before stage `p`.
class Crossings {
public:
    Crossings(const Step& step, const Stages& stages);

    /// Empty for a tensor that no later stage reads.
    Range placesOf(StorageId storage) const { return places_[storage]; }
    /// Those that any of its outputs crosses.
    Range placesOf(int kernel) const;

private:
    const Step& step_;
    Table<StorageId, Range> places_;
};

/// The tensors that cross one place.
struct CutBytes {
    Bytes crossing = 0;
    Bytes held = 0;  ///< Those of them that the step holds for backward. Nothing holds what backward does not need.
};

/// By place, both ends of the model included.
std::vector<CutBytes> cutBytesOf(const Step& step, const Stages& stages, const Evaluation& evaluation);

}  // namespace tidemark
