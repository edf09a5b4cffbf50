#pragma once

#include "analysis/buffers/uses.h"

namespace tidemark {

enum class Pattern : std::uint8_t {
    Resident,   ///< There before the step and after it.
    LongLived,  ///< Lives into another phase, or through more than a tenth of the step's kernels.
    Temporary,
};
inline constexpr std::array patternKinds{Pattern::Resident, Pattern::LongLived, Pattern::Temporary};

std::string_view labelOf(Pattern pattern);

struct Tally {
    int count = 0;
    Bytes bytes = 0;

    void add(Bytes size) {
        ++count;
        bytes += size;
    }
};

struct AllocationPatterns {
    std::vector<Pattern> ofLifetime;
    std::array<Tally, patternKinds.size()> tallies;
    Tally reusable;  ///< Allocations, of any pattern, that find an earlier buffer of just their size released.
};

AllocationPatterns allocationPatterns(const Uses& uses);

}  // namespace tidemark
