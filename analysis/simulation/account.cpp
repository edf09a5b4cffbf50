#include "analysis/simulation/account.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tidemark {
namespace {

/// Amounts further apart than this factor are not worth writing in one unit.
constexpr Bytes widestInOneUnit = 10;

}  // namespace

std::string_view withoutPlanWords(const Step& step) {
    return step.setup.lossChunks > 0 ? "without any plan" : "without checkpoints";
}

Account::Account(const Simulation& simulation) : limit(simulation.limit()) {
    const Baseline& baseline = *simulation.baseline;
    const Evaluation& evaluation = simulation.evaluation;
    const bool budgeted = simulation.budgetBytes().has_value();
    const HighWater now = budgeted ? HighWater(evaluation) : HighWater(evaluation, simulation.deviceUse());
    const HighWater& unplanned = !simulation.isPlanned() ? now
                                 : budgeted              ? baseline.unplanned().peak
                                                         : baseline.unplannedNeed();
    const Bytes plain = unplanned.bytes;

    // The unit and digits with which the answer is shown by itself.
    const std::string model = formatBytes(std::max(std::min(simulation.demand(), limit), plain / widestInOneUnit));
    const std::size_t space = model.find(' '), point = model.find('.');
    unitName_ = model.substr(space + 1);
    decimals_ = point < space ? static_cast<int>(space - point - 1) : 0;
    unitBytes_ = static_cast<double>(parseBytes("1" + unitName_)) / std::pow(10, decimals_);
    for (; plain > limit && unitsOf(plain) == unitsOf(limit) && unitBytes_ >= 10; ++decimals_) unitBytes_ /= 10;

    before = sideOf(unplanned);
    after = sideOf(now);
}

/// The units that rounding down leaves over go to the parts that lost most by it.
Account::Side Account::sideOf(const HighWater& high) const {
    Side side{high.bytes, unitsOf(high.bytes), {}, high.phase};
    const Bytes tensors = std::reduce(high.tensors.begin(), high.tensors.end());
    std::array<double, overhead + 1> lost{};
    for (int part = 0; part <= overhead; ++part) {
        const Bytes bytes = part < overhead ? high.tensors[part] : high.bytes - tensors;
        const double exact = static_cast<double>(bytes) / unitBytes_;
        side.parts[part] = static_cast<Units>(exact);
        lost[part] = exact - static_cast<double>(side.parts[part]);
    }
    for (Units left = side.total - std::reduce(side.parts.begin(), side.parts.end()); left > 0; --left) {
        const auto most = std::ranges::max_element(lost) - lost.begin();
        ++side.parts[most];
        lost[most] -= 1;
    }
    return side;
}

std::string_view Account::labelOfPart(int part) {
    return part == overhead ? "Allocator and runtime" : labelOf(static_cast<Category>(part));
}

Account::Units Account::unitsOf(Bytes bytes) const {
    return static_cast<Units>(std::nearbyint(static_cast<double>(bytes) / unitBytes_));
}

std::string Account::number(Units units) const {
    return fmt::format("{:.{}f}", static_cast<double>(units) / std::pow(10, decimals_), decimals_);
}

std::string Account::text(Units units) const {
    return number(units) + ' ' + unitName_;
}

std::string Account::gap(Bytes one, Bytes other) const {
    const Units units = std::abs(unitsOf(one) - unitsOf(other));
    return units > 0 ? text(units) : formatBytes(std::abs(one - other));
}

std::string Account::limitText() const {
    const bool near = limit / widestInOneUnit <= before.bytes && before.bytes / widestInOneUnit <= limit;
    return near ? text(unitsOf(limit)) : formatBytes(limit);
}

}  // namespace tidemark
