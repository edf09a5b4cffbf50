#include "analysis/pricing/processors.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace tidemark {
namespace {

constexpr double h200Cycles = 132 * 1.98e9;
constexpr double usualHertz = 1.7e9;
/// One multiprocessor takes this much from the second-level cache in a cycle, with the widest loads.
constexpr double cacheBytesPerCycle = 32, widestLoad = 16;

double wholeTiles(double size, double tile) {
    return std::ceil(size / tile);
}

}  // namespace

Processors::Processors(const Device& device) {
    // Since 8.6 each has 128 lanes, not 64, and a large product keeps three quarters of those busy.
    const double flopsPerCycle = device.capability >= 86 ? 2 * 128 * 0.75 : 2 * 64 * 0.9;
    hertz = device.clockHertz > 0 ? device.clockHertz : usualHertz;
    // Data-centre Blackwell runs a tile on two of them, which share its operands.
    sharing = device.capability >= 100 && device.capability < 120 ? 2 : 1;
    count = device.processors > 0
                ? device.processors
                : std::max(1.0, std::round(device.flopsPerSecond(DType::Float32) / flopsPerCycle / hertz));
}

double Processors::slowness() const {
    return h200Cycles / (count * hertz);
}

double tiledSeconds(const Processors& processors, const Product& product, double rate, int elementBytes,
                    int alignment) {
    static constexpr std::pair<double, double> tiles[]{{256, 128}, {128, 128}, {256, 64}, {128, 64}, {64, 64},
                                                       {256, 32},  {128, 32},  {64, 32},  {16, 16}};
    constexpr double shallowestSplit = 512;
    const auto [narrow, wide] = std::minmax(product.rows, product.columns);
    const double depthStep = 32.0 / elementBytes;
    const double loadRate =
        processors.sharing * processors.hertz * cacheBytesPerCycle * std::min(1.0, alignment / widestLoad);
    double best = std::numeric_limits<double>::infinity();
    for (const auto& [along, across] : tiles) {
        const double count = product.batches * wholeTiles(wide, along) * wholeTiles(narrow, across);
        const double perDepth =
            std::max(2 * along * across * processors.count / rate, (along + across) * elementBytes / loadRate);
        // With too few tiles to go round, each is split along its depth.
        const double splits =
            std::max(1.0, std::floor(std::min(processors.count / count, product.depth / shallowestSplit)));
        best = std::min(best, wholeTiles(count * splits, processors.count) *
                                  wholeTiles(product.depth / splits, depthStep) * depthStep * perDepth);
    }
    return best;
}

}  // namespace tidemark
