#pragma once

#include "analysis/checkpoint/markers.h"

namespace tidemark {

/// One of MarkerEditor's edits as a value, so that it can be tried before it is made.
struct PlanEdit {
    enum class Kind : std::uint8_t { Add, Remove, Move, Toggle, Recompute, Keep, Offload, Drop, Hold };

    Kind kind = Kind::Add;
    int at = 0;  ///< The marker's place; for Toggle a stage of the stretch; for Drop and Hold a kernel.
    int to = 0;
    Range kernels;  ///< This and `call` are what Recompute, Keep and Offload act on.
    CallId call;
    bool inAllAlike = false;

    MarkedPlan appliedTo(const MarkerEditor& editor, const MarkedPlan& marked) const;
    /// For an edit that leaves this plan as it is: a clause, "both sides are kept".
    std::string whyNoEffect(const MarkerEditor& editor, const MarkedPlan& marked) const;

    bool operator==(const PlanEdit&) const = default;
};

}  // namespace tidemark
