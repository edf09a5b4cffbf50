#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "analysis/advice/trial.h"

namespace tidemark {

/// One change, simulated. Its setup and plan are the present ones with that change made.
struct Advice : Trial {
    std::string title;   ///< "bf16 autocast"
    std::string caveat;  ///< "changes rounding"; empty if training stays exactly as it is.
    Bytes peakChange = 0;
    double timeChange = 0;  ///< A share of the present time for the same samples; negative is faster.

    std::string text() const;  ///< "bf16 autocast: -9.1 GiB, -38% time"
};

struct AdviceRequest {
    std::optional<Bytes> budget;  ///< Without one, the device decides.
    std::stop_token stop;
};

/// Changes that lower the peak of `step` under `plan`, best first. Throws Stopped when told to stop.
std::vector<Advice> advise(const Step& step, const BoundPlan& plan, const AdviceRequest& request = {});

}  // namespace tidemark
