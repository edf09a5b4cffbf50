#pragma once

#include "analysis/simulation/simulation.h"

namespace tidemark {

/// A step's time as people compare it.
struct Pace {
    std::optional<double> samplesPerSecond;  ///< On all devices. It needs a size named `batch`.
    std::optional<double> tokensPerSecond;   ///< That and `sequence`.
    /// The model's matrix FLOPs, without recomputation, as a share of the device's peak on its data sheet.
    std::optional<double> flopsUtilisation;
    double hostWaitSeconds = 0;  ///< How long the device stands idle while Python launches kernels.
    /// The median error of estimates like this one against real runs. Nothing where that is not known.
    std::optional<double> typicalError;

    /// "14,200 tokens/s, MFU 41%, typically within 10%". Empty if none of it is known.
    std::string text() const;
};

Pace paceOf(const Simulation& simulation);

/// The step's device, with how much longer than estimated each kind of kernel took in the baseline's trace. That then
/// holds for other sizes too. Throws InputError if no times were measured.
Device tunedDevice(const Baseline& baseline);

}  // namespace tidemark
