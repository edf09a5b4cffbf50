#pragma once

#include <string_view>

#include "analysis/memory/evaluation.h"

namespace tidemark {

struct Budget {
    enum class Unit : std::uint8_t { Bytes, Share, Slots };

    Unit unit = Unit::Bytes;
    Bytes bytes = 0;
    double share = 0;   ///< Of the peak without checkpoints.
    int slotCount = 0;  ///< Markers held at a time.

    /// The bound on the peak. Not for slots.
    Bytes limit(Bytes plainPeak) const;
    bool operator==(const Budget&) const = default;
};

/// Reads "24GiB", "24 gb", "60%" or "8slots". Throws InputError for anything zero, negative or malformed.
Budget parseBudget(std::string_view text);

/// What a device leaves for tensors: the budget when the user gives none.
struct Headroom {
    Bytes capacity = 0;
    Bytes runtime = 0;    ///< The driver and libraries.
    Bytes reserve = 0;    ///< Reserved by the allocator but not handed out.
    Bytes workspace = 0;  ///< Scratch inside kernels.

    Bytes usable() const { return std::max<Bytes>(0, capacity - runtime - reserve - workspace); }
    /// With a larger reserve if the allocator would run out under this very schedule.
    Headroom under(const Step& step, const Evaluation& evaluation) const;
};

/// One allowance for all of the step's plans.
Headroom headroomOf(const Step& step);

}  // namespace tidemark
