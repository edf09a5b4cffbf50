#pragma once

#include "analysis/simulation/baseline.h"

// Closed formulas that say which layouts are worth simulating. No figure of theirs is ever shown.
namespace tidemark {

/// Totals of one micro-batch on one device.
struct ModelOutline {
    ModelOutline() = default;
    ModelOutline(const Baseline& whole, std::int64_t samples, double expertShare);

    double batch = 1;
    int layers = 0;
    double weights = 0, gradients = 0, optimizer = 0;  ///< In bytes, as are the next three.
    double saved = 0;                                  ///< For backward, by all layers.
    double savedOutside = 0;                           ///< By the rest, with its temporaries.
    double boundary = 0;                               ///< What one layer hands to the next.
    double ofExperts = 0;                              ///< Their share of the parameters.
    double forward = 0, backward = 0;                  ///< Seconds in the layers.
    double outside = 0, update = 0, host = 0;          ///< Seconds elsewhere.
    double launches = 0;                               ///< Seconds on the device that no size changes.
};

struct Sketch {
    double stateBytes = 0;  ///< The fullest rank has at least this of weights, gradients and optimizer state.
    double leanBytes = 0;   ///< With all layers recomputed.
    double seconds = 0;     ///< With as many recomputed as `room` demands.
};

Sketch sketchOf(const ModelOutline& model, const Setup& setup, std::int64_t microBatch, Bytes room);

}  // namespace tidemark
