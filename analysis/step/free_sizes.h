#pragma once

#include "analysis/step/step.h"

namespace tidemark {

/// A size that the user can change.
struct FreeSize {
    std::string label;  ///< "batch"
    std::int64_t value = 0;
    std::int64_t min = 1;
    std::int64_t max = INT64_MAX;
};

/// Batch first, then sequence, then any others. Empty for a graph exported at fixed sizes.
std::vector<FreeSize> freeSizesOf(const Step& step);

/// The step's setup with one size changed, whether `dims` or `inputs` had bound it.
Setup withSize(const Step& step, const std::string& label, std::int64_t value);

}  // namespace tidemark
