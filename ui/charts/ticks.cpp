#include "ui/charts/ticks.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace tidemark {
namespace {

struct AxisUnit {
    double size;
    const char* suffix;
};

AxisUnit axisUnitFor(Scale scale, double high) {
    constexpr std::array<AxisUnit, 5> memory{
        {{0x1p40, " TiB"}, {0x1p30, " GiB"}, {0x1p20, " MiB"}, {0x1p10, " KiB"}, {1, " B"}}};
    constexpr std::array<AxisUnit, 3> time{{{1, " s"}, {1e-3, " ms"}, {1e-6, " µs"}}};
    const auto largestBelow = [&](const auto& units) {
        return *std::find_if(units.begin(), units.end() - 1, [&](const AxisUnit& unit) { return unit.size <= high; });
    };
    if (scale == Scale::Memory) return largestBelow(memory);
    if (scale == Scale::Time) return largestBelow(time);
    return scale == Scale::Share ? AxisUnit{0.01, "%"} : AxisUnit{1, ""};
}

}  // namespace

std::vector<Tick> ticksOf(Scale scale, double low, double high, int most) {
    if (!(high > low)) return {};
    const AxisUnit unit = axisUnitFor(scale, high);
    const double rough = std::max((high - low) / unit.size / std::max(1, most), scale == Scale::Count ? 1.0 : 1e-9);
    const double decade = std::pow(10, std::floor(std::log10(rough)));
    const double ratio = rough / decade;
    const double step = decade * (ratio <= 1 ? 1 : ratio <= 2 ? 2 : ratio <= 5 ? 5 : 10);

    std::vector<Tick> ticks;
    for (auto i = std::llround(std::ceil(low / unit.size / step)); i * step * unit.size <= high; ++i)
        ticks.push_back({i * step * unit.size, i == 0 ? "0" : QString::number(i * step, 'g', 10) + unit.suffix});
    return ticks;
}

}  // namespace tidemark
