#pragma once

#include "analysis/timing/bottlenecks.h"

namespace tidemark {

/// Shares of what the device offers. Those of its memory pass 1 if the step does not fit.
struct Utilisation {
    double compute = 0;
    double bandwidth = 0;
    double peakCapacity = 0;
    double meanCapacity = 0;       ///< Over time.
    std::vector<double> pressure;  ///< The highest share of the capacity in each equal slice of the step's time.
};

Utilisation utilisationOf(const Step& step, const Evaluation& evaluation, const Load& total, int slices);

/// A model, not a measurement: the share of the bytes read that a least-recently-used cache of whole tensors would
/// still hold from an earlier kernel. Reuse within a kernel is not counted.
double cacheHitShare(const Uses& uses, Bytes cacheBytes);

}  // namespace tidemark
