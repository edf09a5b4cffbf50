#pragma once

#include <cstddef>
#include <cstdint>

namespace tidemark {

/// Random numbers that are the same on every platform, which the standard distributions do not promise.
class Dice {
public:
    explicit Dice(std::uint64_t seed) : state_(seed * 0x9e3779b97f4a7c15) {}

    int below(std::size_t count) { return static_cast<int>(next() * count >> 32); }
    int between(int low, int high) { return low + below(high - low + 1); }
    double fraction() { return (static_cast<double>(next()) + 0.5) * 0x1p-32; }
    bool chance(double probability) { return fraction() < probability; }

private:
    std::uint64_t next() {
        state_ = state_ * 6364136223846793005 + 1442695040888963407;
        return (state_ ^ state_ >> 29) * 0xbf58476d1ce4e5b9 >> 32;
    }

    std::uint64_t state_;
};

}  // namespace tidemark
