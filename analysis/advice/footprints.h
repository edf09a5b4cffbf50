#pragma once

#include <map>
#include <string>

#include "analysis/memory/evaluation.h"

namespace tidemark {

/// The memory that a module's own operators answer for. Unlike its share of the peak, it stays the same when a change
/// elsewhere moves the peak to another instant.
struct Footprint {
    Bytes state = 0;      ///< Its weights, their gradients and their optimizer state.
    Bytes saved = 0;      ///< What it made that is held for the backward pass.
    Bytes temporary = 0;  ///< The largest of its other tensors.

    Bytes total() const { return state + saved + temporary; }
    bool operator==(const Footprint&) const = default;
};

/// By module path, all calls together. The empty path has the inputs and whatever belongs to no module.
std::map<std::string, Footprint> footprintsOf(const Step& step, const Evaluation& evaluation);

}  // namespace tidemark
