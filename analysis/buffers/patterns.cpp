#include "analysis/buffers/patterns.h"

#include <algorithm>
#include <map>
#include <queue>

namespace tidemark {
namespace {

Pattern patternOf(const Uses& uses, int index) {
    const Lifetime& lifetime = uses.schedule.lifetimes[index];
    if (lifetime.storage && uses.maker(index) < 0) return Pattern::Resident;
    const auto phaseAt = [&](int run) {
        return uses.schedule.runs[run].repeat ? Phase::Backward : uses.kernel(run).phase;
    };
    const bool lasts = lifetime.last - lifetime.first > std::max(1, uses.runs() / 10);
    return lasts || phaseAt(lifetime.first) != phaseAt(lifetime.last) ? Pattern::LongLived : Pattern::Temporary;
}

}  // namespace

std::string_view labelOf(Pattern pattern) {
    static constexpr std::array<std::string_view, patternKinds.size()> labels{"resident", "long-lived", "temporary"};
    return labels[static_cast<std::size_t>(pattern)];
}

AllocationPatterns allocationPatterns(const Uses& uses) {
    const std::vector<Lifetime>& lifetimes = uses.schedule.lifetimes;
    AllocationPatterns patterns;
    for (int index = 0; index < std::ssize(lifetimes); ++index) {
        patterns.ofLifetime.push_back(patternOf(uses, index));
        patterns.tallies[static_cast<std::size_t>(patterns.ofLifetime.back())].add(lifetimes[index].bytes);
    }
    std::map<Bytes, std::priority_queue<int, std::vector<int>, std::greater<>>> lastRunsBySize;
    for (int run = 0; run < uses.runs(); ++run) {
        for (const int made : uses.outputs(run)) {
            if (uses.maker(made) != run) continue;
            auto& lastRuns = lastRunsBySize[lifetimes[made].bytes];
            if (!lastRuns.empty() && lastRuns.top() < lifetimes[made].first) {
                lastRuns.pop();
                patterns.reusable.add(lifetimes[made].bytes);
            }
            lastRuns.push(lifetimes[made].last);
        }
    }
    return patterns;
}

}  // namespace tidemark
