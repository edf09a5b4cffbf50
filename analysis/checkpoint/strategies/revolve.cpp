#include "analysis/checkpoint/strategies/revolve.h"

#include <algorithm>
#include <cstdint>

namespace tidemark {
namespace {

/// How far to run before placing the next marker.
int firstAdvance(int steps, int slots) {
    // With s slots and r repeats of any one step, C(s + r, s) steps can be reversed. For the least r that is enough,
    // a split is optimal if it leaves the front between the capacities of (s, r - 2) and (s, r - 1), and the back
    // between those of (s - 1, r - 1) and (s - 1, r). This is the shortest such front.
    std::int64_t twoFewer = 0, oneFewer = 0, capacity = 1;
    for (int repeats = 1; capacity < steps; ++repeats) {
        twoFewer = oneFewer;
        oneFewer = capacity;
        capacity = capacity * (slots + repeats) / repeats;
    }
    return static_cast<int>(std::max<std::int64_t>({1, twoFewer, steps - (capacity - oneFewer)}));
}

}  // namespace

std::vector<Range> revolveStretches(int steps, int slots) {
    std::vector<Range> stretches;
    std::vector<std::pair<Range, int>> parts{{{0, steps}, std::min(slots, steps)}};
    while (!parts.empty()) {
        const auto [part, free] = parts.back();
        parts.pop_back();
        if (part.size() < 2) continue;
        const int marker = part.begin + firstAdvance(part.size(), free);
        stretches.push_back({part.begin, marker});
        parts.push_back({{marker, part.end}, free - 1});
        parts.push_back({{part.begin, marker}, free});
    }
    return stretches;
}

}  // namespace tidemark
