#pragma once

#include "analysis/simulation/simulation.h"
#include "analysis/snapshot/history.h"

namespace tidemark::snapshot {

/// Predicted buffers of one kind.
struct Absent {
    std::string label;  ///< With `*` for the number of a layer.
    Category category = Category::Temporaries;
    int count = 0;
    Bytes bytes = 0;
};

/// A prediction held against a history's peak. A snapshot knows no shapes, so tensors are matched by size, and where
/// several have one size, by what made them.
struct Overlay {
    struct Point {
        int moment = 0;
        Bytes bytes = 0;
    };

    int run = 0;  ///< The predicted instant that is most like the peak.
    Bytes predictedPeak = 0;
    Bytes explainedBytes = 0, unexplainedBytes = 0, absentBytes = 0;
    std::vector<SiteBytes> unexplained;  ///< Largest first, as is the next.
    std::vector<Absent> absent;
    std::vector<Point> curve;  ///< The predicted step, each run at the moment of its own allocation. Ascending.

    std::string sentence() const;
};

Overlay overlayOf(const History& history, const Simulation& simulation);

}  // namespace tidemark::snapshot
