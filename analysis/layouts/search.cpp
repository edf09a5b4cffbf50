#include "analysis/layouts/search.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "analysis/layouts/trial.h"
#include "analysis/support/error.h"
#include "analysis/support/parallel.h"

namespace tidemark {
namespace {

/// Layouts are simulated so many at a time on any machine, so that all find the same.
constexpr int trialsInRound = 4;

int usualTrialsFor(const Graph& graph) {
    constexpr int operatorsInAll = 300'000, fewest = 16, most = 160;
    return std::clamp(operatorsInAll / std::max(1, graph.ops.count()), fewest, most);
}

/// Simulates the layouts that promise most. A layout's promise is its sketch, corrected by how the simulations of those
/// like it differed from theirs. Rounds take turns between the winner's neighbours and layouts unlike any tried.
class LayoutSearch {
public:
    LayoutSearch(const LayoutSpace& space, const LayoutRequest& request, int ranks)
        : space_(space), request_(request), results_{ranks, space.globalBatchOn(ranks)} {
        for (const LayoutCandidate& candidate : space.candidatesOn(ranks, results_.setAside))
            open_.push_back({candidate});
    }

    const LayoutResults& results() const { return results_; }
    bool hasCandidates() const { return !open_.empty(); }
    double leanestSketch() const { return std::ranges::min(open_, {}, leanBytesOf).sketch.leanBytes; }

    /// One round of those that should need least memory.
    void tryLeanest() {
        simulate([](const Open& open, const std::vector<ParallelLayout>& picked) {
            const auto isNear = [&](const ParallelLayout& other) { return other.distanceTo(open.layout) < 2; };
            return leanBytesOf(open) * (std::ranges::any_of(picked, isNear) ? 1.05 : 1);
        });
    }

    LayoutResults run() {
        const int most = request_.trials > 0 ? request_.trials : usualTrialsFor(*space_.graph());
        // Refusals are cheap, but there may be thousands.
        const int mostRounds = 2 * (most / trialsInRound + 1);
        for (int round = 0; round < mostRounds && std::ssize(results_.trials) < most && !open_.empty(); ++round) {
            if (request_.stop.stop_requested()) break;
            if (round > 0 && round % 2 == 0 && !results_.best()) {
                tryLeanest();
            } else {
                simulate([&](const Open& open, const std::vector<ParallelLayout>& picked) {
                    return penaltyOf(open, picked, round) + promiseOf(open);
                });
            }
            if (request_.onProgress) request_.onProgress(results_);
        }
        if (!open_.empty()) {
            results_.setAside[request_.stop.stop_requested() ? "the search was stopped"
                                                             : "a rough estimate puts them behind those simulated"] +=
                static_cast<int>(open_.size());
        }
        return results_;
    }

private:
    struct Open : LayoutCandidate {
        double surprises = 0, weights = 0;  ///< Weighted by likeness, over the trials.
        int nearestTrial = farthest;
    };
    static constexpr int farthest = 3;

    static double leanBytesOf(const Open& open) { return open.sketch.leanBytes; }

    /// The logarithm of the seconds expected.
    double promiseOf(const Open& open) const {
        const double overflow = std::max(1.0, open.sketch.leanBytes / static_cast<double>(space_.room()));
        return std::log(open.sketch.seconds * overflow) + (overflow > 1 ? missPenalty : 0) +
               (open.weights > 0 ? open.surprises / open.weights : 0);
    }

    double penaltyOf(const Open& open, const std::vector<ParallelLayout>& picked, int round) const {
        constexpr double outOfTurn = 10, perLikeness = 0.06;
        // Everyone asks how plain data parallelism would do.
        if (round == 0 && picked.size() == 1) return open.layout.isDataParallel() ? 0 : outOfTurn;
        if (const LayoutTrial* best = results_.best(); best != nullptr && round % 2 == 1)
            return best->layout.distanceTo(open.layout) == 1 ? 0 : perLikeness * farthest;
        int nearest = open.nearestTrial;
        for (const ParallelLayout& other : picked) nearest = std::min(nearest, other.distanceTo(open.layout));
        return -perLikeness * nearest;
    }

    /// The candidates of least cost, picked one after another.
    template <class Cost>
    void simulate(Cost cost) {
        std::vector<ParallelLayout> picked;
        std::vector<Sketch> sketches;
        while (picked.size() < trialsInRound && !open_.empty()) {
            std::vector<double> costs(open_.size());
            std::ranges::transform(open_, costs.begin(), [&](const Open& open) { return cost(open, picked); });
            const auto next = open_.begin() + (std::ranges::min_element(costs) - costs.begin());
            picked.push_back(next->layout);
            sketches.push_back(next->sketch);
            open_.erase(next);
        }
        std::vector<std::optional<LayoutTrial>> trials(picked.size());
        std::vector<std::string> refusals(picked.size(), "the search was stopped");
        forEachInParallel(static_cast<int>(picked.size()), [&](int index) {
            try {
                trials[index] = tryLayout(space_, picked[index], request_);
            } catch (const InputError& error) {
                refusals[index] = error.what();
            } catch (const Stopped&) {
                return;
            }
        });
        for (std::size_t index = 0; index < picked.size(); ++index) {
            const std::optional<LayoutTrial>& trial = trials[index];
            if (trial) results_.trials.push_back(*trial);
            if (!trial) ++results_.setAside[refusals[index]];
            const double surprise = trial ? std::log(trial->seconds() / sketches[index].seconds) : 0;
            learn(picked[index], surprise + (trial && trial->fits() ? 0 : missPenalty));
        }
        rankTrials(results_.trials);
    }

    void learn(const ParallelLayout& tried, double surprise) {
        for (Open& open : open_) {
            const int distance = tried.distanceTo(open.layout);
            const double weight = std::ldexp(1, -2 * distance);
            open.surprises += weight * surprise;
            open.weights += weight;
            open.nearestTrial = std::min(open.nearestTrial, distance);
        }
    }

    /// A layout that does not fit counts as so much slower, in the logarithm.
    static constexpr double missPenalty = 0.25;

    const LayoutSpace& space_;
    const LayoutRequest& request_;
    LayoutResults results_;
    std::vector<Open> open_;
};

}  // namespace

std::vector<const LayoutTrial*> LayoutResults::shortlist(int most, int also) const {
    std::vector<const LayoutTrial*> listed;
    std::set<std::string> degrees;
    bool hasMiss = false;
    for (const LayoutTrial& trial : trials) {
        const bool isNew = degrees.insert(trial.layout.degrees()).second;
        const bool hasRoom = (trial.fits() || best() == nullptr) && std::ssize(listed) < most;
        const bool wanted = isNew && (hasRoom || trial.layout.isDataParallel() || (!trial.fits() && !hasMiss));
        if (!wanted && &trial - trials.data() != also) continue;
        listed.push_back(&trial);
        hasMiss = hasMiss || !trial.fits();
    }
    return listed;
}

std::string LayoutResults::tally() const {
    int others = 0;
    for (const auto& [reason, count] : setAside) others += count;
    const std::string simulated =
        fmt::format("{} of {} simulated fit", std::ranges::count_if(trials, &LayoutTrial::fits), trials.size());
    return others > 0 ? fmt::format("{}; {} set aside", simulated, others) : simulated;
}

LayoutResults searchLayouts(const std::shared_ptr<const Graph>& graph, const Setup& setup,
                            const LayoutRequest& request) {
    const LayoutSpace space(graph, setup, request);
    LayoutSearch search(space, request, request.ranks);
    if (!search.hasCandidates() && search.results().setAside.empty())
        refuse(
            "no layout of {} devices makes up a global batch of {}: it must be a multiple of the data-parallel "
            "degree times the micro-batch{}",
            request.ranks, search.results().globalBatch,
            request.pinned.empty() ? "" : fmt::format(", with the given {}", fmt::join(request.pinned, ", ")));
    return search.run();
}

LayoutResults searchFewestDevices(const std::shared_ptr<const Graph>& graph, const Setup& setup,
                                  const LayoutRequest& request) {
    constexpr int nodesTriedSingly = 32;
    const LayoutSpace space(graph, setup, request);
    const int node = setup.cardsPerNode;
    // Past so many nodes, it goes on in steps of 3 to 6%.
    const auto after = [&](int ranks) {
        if (ranks < node) return ranks + 1;
        return ranks + node * static_cast<int>(std::bit_floor(std::max(1U, 2U * ranks / node / nodesTriedSingly)));
    };
    double leastShortfall = 0;  // Of the sketches so far, as a share of what the simulations needed.
    for (int ranks = 1; ranks <= mostDevices && !request.stop.stop_requested(); ranks = after(ranks)) {
        LayoutSearch search(space, request, ranks);
        if (!search.hasCandidates()) continue;
        const double leanest = search.leanestSketch();
        // The sketch may be too high, and a shortfall may shrink with the shards.
        constexpr double doubt = 0.85;
        if (leanest * doubt * (1 + leastShortfall) > static_cast<double>(space.room())) continue;
        search.tryLeanest();
        if (search.results().best() != nullptr) return search.run();
        if (search.results().trials.empty()) continue;
        leastShortfall = static_cast<double>(search.results().trials.front().digest->peakBytes) / leanest - 1;
    }
    return {};
}

}  // namespace tidemark
