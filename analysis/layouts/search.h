#pragma once

#include <functional>
#include <set>

#include "analysis/layouts/layer_rule.h"
#include "analysis/layouts/layout.h"
#include "analysis/simulation/pace.h"

// Which degrees, micro-batch, sharding and checkpoints train a model fastest on so many devices.
namespace tidemark {

/// A layout, simulated under the fastest rule found that fits, or else under the leanest.
struct LayoutTrial {
    /// Where a step's seconds go. The rest is the kernels of the model and the update.
    struct Delays {
        double recomputation = 0, bubbles = 0, communication = 0, host = 0;
    };

    ParallelLayout layout;
    LayerRule rule;
    std::shared_ptr<const Digest> digest;
    Bytes allocatedBytes = 0, reservedBytes = 0, stateBytes = 0;
    Delays delays;
    Pace pace;
    std::string whyItLoses;  ///< Empty for the fastest.

    bool fits() const { return digest->fits(); }
    double seconds() const { return digest->stepSeconds; }
    /// Tokens a second, or else samples.
    double throughput() const { return pace.tokensPerSecond.value_or(pace.samplesPerSecond.value_or(0)); }
    /// "14.2k tokens/s"
    std::string rate() const { return Pace{pace.samplesPerSecond, pace.tokensPerSecond}.text(); }
    /// The layout's details and the rule's words.
    std::string details() const { return layout.details() + ", " + rule.words(layout.pipeline > 1); }
};

struct LayoutResults {
    int ranks = 0;
    std::int64_t globalBatch = 0;
    /// Those that fit, fastest first, and then the others by rising demand.
    std::vector<LayoutTrial> trials;
    /// How many layouts were not simulated, for each reason.
    std::map<std::string, int> setAside;

    const LayoutTrial* best() const { return !trials.empty() && trials.front().fits() ? trials.data() : nullptr; }
    /// In order: the best trial of each of the `most` best sets of degrees that fit, the best of plain data
    /// parallelism, the nearest miss, and trial `also`.
    std::vector<const LayoutTrial*> shortlist(int most, int also = -1) const;
    /// "41 of 64 simulated fit; 1200 set aside"
    std::string tally() const;
};

struct LayoutRequest {
    int ranks = 1;
    std::int64_t globalBatch = 0;  ///< Samples in one update; 0 for one micro-batch of the smallest size a device.
    std::optional<Bytes> budget;   ///< Without one, the device decides.
    /// Setup options, and "batch", that stay as the setup has them.
    std::set<std::string, std::less<>> pinned;
    int trials = 0;        ///< The most layouts to simulate; 0 for a number that suits the graph's size.
    std::stop_token stop;  ///< The search then returns what it has.
    std::function<void(const LayoutResults&)> onProgress;  ///< Called on the searching thread.
};

/// All else stays as in the setup, and its recipe's framework can run each layout. Deterministic.
/// Throws InputError if the setup does not train, or no layout makes up the global batch.
LayoutResults searchLayouts(const std::shared_ptr<const Graph>& graph, const Setup& setup,
                            const LayoutRequest& request);

/// The same on the fewest devices found to fit: any number within a node, or whole nodes. It ignores `request.ranks`.
/// Without trials if nothing fits on `mostDevices`.
LayoutResults searchFewestDevices(const std::shared_ptr<const Graph>& graph, const Setup& setup,
                                  const LayoutRequest& request);

inline constexpr int mostDevices = 16384;

/// The step's own layout.
ParallelLayout layoutOf(const Step& step);

/// The step's setup on one device and with no micro-batch of its own: the same for all layouts that it leads to.
Setup withoutLayout(const Step& step);

/// Its size of that name, or else the second of the token ids that are its first input. Zero if it has neither.
std::int64_t sequenceOf(const Step& step);

}  // namespace tidemark
