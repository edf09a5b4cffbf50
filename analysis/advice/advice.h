#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "analysis/simulation/simulation.h"

namespace tidemark {

/// One change, simulated. Its setup and plan are the present ones with that change made.
struct Advice : Digest {
    std::string title;   ///< "bf16 autocast"
    std::string caveat;  ///< "changes rounding"; empty if training stays exactly as it is.
    Bytes peakChange = 0;
    /// A share of the present time for the same samples; negative is faster. Both are measured, or both estimated.
    double timeChange = 0;

    std::string text() const;  ///< "bf16 autocast: -9.1 GiB, -38% time per sample"
};

/// Changes that lower the peak of `present`, best first, with new plans for `target`. Throws Stopped when told to stop.
std::vector<Advice> advise(const Simulation& present, const std::stop_token& stop = {}, const Target& target = {});

}  // namespace tidemark
