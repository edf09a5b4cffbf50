#pragma once

#include "analysis/advice/trials.h"

namespace tidemark {

/// Finds changes that together make a step fit, with checkpoints if need be.
class Combiner {
public:
    struct Result {
        std::vector<Change> changes;  ///< None can be left out. Empty if the step does not fit.
        bool weightsFitOnPresentHardware = false;
    };

    explicit Combiner(const ChangeTrials& trials) : trials_(trials) {}

    /// Piles up changes, in order, until the step fits, and then takes back each that it can do without.
    Result combine(const std::vector<Change>& changes);

private:
    struct Attempt {
        Setup setup;
        bool possible = false;
        bool fits = false;
        bool weightsFit = false;
    };

    Attempt attempt(std::ptrdiff_t count, const std::function<std::vector<Change>(int)>& listAt);
    std::vector<Change> leastOf(std::vector<Change> pile);

    const ChangeTrials& trials_;
    std::vector<Attempt> attempts_;
};

}  // namespace tidemark
