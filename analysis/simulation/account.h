#pragma once

#include "analysis/simulation/simulation.h"

namespace tidemark {

/// "without checkpoints", unless the loss in chunks is left out too.
std::string_view withoutPlanWords(const Step& step);

/// What is held against the limit, without a plan and with it. All is counted in whole units of the last digit shown,
/// so that the parts add up to their totals, and the totals to their difference, exactly as printed.
class Account {
public:
    using Units = std::int64_t;
    /// After the categories: workspace, allocator waste and runtime. Nothing against a budget.
    static constexpr int overhead = categoryCount;

    struct Side {
        Bytes bytes = 0;
        Units total = 0;
        std::array<Units, categoryCount + 1> parts{};
        Phase phase = Phase::Forward;  ///< Of the peak.

        Units operator[](Category category) const { return parts[static_cast<int>(category)]; }
    };

    explicit Account(const Simulation& simulation);

    static std::string_view labelOfPart(int part);
    Units unitsOf(Bytes bytes) const;
    std::string number(Units units) const;  ///< "53.0"
    std::string text(Units units) const;    ///< "53.0 GiB"
    /// The distance between two amounts; exact if it is too small for the unit.
    std::string gap(Bytes one, Bytes other) const;
    std::string limitText() const;

    Side before, after;
    Bytes limit = 0;

private:
    Side sideOf(const HighWater& high) const;

    std::string unitName_;
    double unitBytes_ = 1;
    int decimals_ = 0;
};

}  // namespace tidemark
