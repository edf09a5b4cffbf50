#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "analysis/simulation/simulation.h"
#include "analysis/step/free_sizes.h"

// How far one symbolic size can grow. Each search throws Stopped when told to stop, and InputError for a bad size.
namespace tidemark {

struct SizedDigest : Digest {
    std::int64_t size = 0;
    double throughput = 0;  ///< Units of the size (samples, for the batch) a second, on all devices together.
};

struct FitRequest {
    std::string label;            ///< Empty for the first of `freeSizesOf`.
    std::optional<Bytes> budget;  ///< Without one, the device decides.
    std::stop_token stop;
    Target target;
};

struct Largest {
    FreeSize size;                            ///< With a lower `max` if the search met the end of a table of positions.
    std::optional<SizedDigest> plain;         ///< Absent if even the smallest size does not fit.
    std::optional<SizedDigest> checkpointed;  ///< Likewise. Never smaller than `plain`.
    std::vector<Plan> leanPlans;              ///< From the planner. They made sizes fit that quick plans do not.
};

/// An allocator's waste does not rise smoothly. Where the device decides, each answer is therefore the last size before
/// the first that was found not to fit, although a larger one may.
Largest largestThatFits(const Step& step, const FitRequest& request = {});

struct SizePoint {
    SizedDigest plain;
    /// Where `plain` does not fit: the fastest plan tried that does, or else the one with the lowest peak.
    std::optional<SizedDigest> checkpointed;
};

/// Peak and throughput at about a dozen rising sizes, the present and the largest ones among them.
std::vector<SizePoint> sweepSize(const Step& step, const Largest& largest, const FitRequest& request = {});

}  // namespace tidemark
