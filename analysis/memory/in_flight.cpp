#include "analysis/memory/in_flight.h"

#include <map>
#include <numeric>

#include "analysis/memory/ranks.h"
#include "analysis/step/pipeline_run.h"

namespace tidemark {
namespace {

/// The stage whose pass makes a lifetime that belongs to one micro-batch; otherwise -1.
int stageMaking(const Step& step, const Schedule& schedule, const Lifetime& lifetime) {
    if (lifetime.category == Category::Weights || lifetime.category == Category::Gradients) return -1;
    if (lifetime.storage && step.storages[lifetime.storage].creator < 0) return -1;
    const int kernel = schedule.runs[lifetime.first].kernel;
    return kernel < step.update.begin ? step.pipeline->stageOf(kernel) : -1;
}

bool waitsForBackward(const Lifetime& lifetime, const PassRuns& runs) {
    return runs.forward.contains(lifetime.first) && !runs.backward.empty() && lifetime.last >= runs.backward.begin;
}

class RankSpreader {
public:
    RankSpreader(const Step& step, Schedule& schedule)
        : step_(step),
          pipeline_(*step.pipeline),
          schedule_(schedule),
          passes_(passRunsOf(step, schedule.runs)),
          held_(pipeline_.stages.size(), 0) {}

    void run() {
        for (Run& run : schedule_.runs) run.rank = static_cast<std::int16_t>(step_.kernels[run.kernel].rank);
        for (Lifetime& lifetime : schedule_.lifetimes) settle(lifetime);
        if (pipeline_.lazyGradients) findLazyGradients();
        addCrowds(crowdPeaks());
    }

private:
    using Crowd = PipelineRun::Crowd;

    struct LazyGradient {
        int lifetime = 0;
        int stage = 0;
        int written = 0;  ///< The run that gives it its first value.
    };

    /// What later stages would read of it on one device, they have received.
    void settle(Lifetime& lifetime) {
        lifetime.rank = lifetime.storage ? step_.storages[lifetime.storage].rank : schedule_.runs[lifetime.first].rank;
        const int stage = stageMaking(step_, schedule_, lifetime);
        if (stage < 0) return;
        const PassRuns& runs = passes_[stage];
        if (lifetime.last >= runs.forward.end && lifetime.last < runs.backward.begin) {
            lifetime.last = runs.forward.end - 1;
        } else if (lifetime.last >= runs.backward.end && lifetime.last < passes_.front().backward.end) {
            // Too large to be sent, it is a part of a tied weight's gradient, which this stage adds to its own.
            const bool stays =
                runs.backward.contains(lifetime.first) && lifetime.bytes > pipeline_.stages[stage].receivedBytes;
            lifetime.last = stays ? lifetime.first : runs.backward.end - 1;
        }
        if (waitsForBackward(lifetime, runs)) held_[stage] += lifetime.bytes;
    }

    void findLazyGradients() {
        std::vector<int> runOf(step_.kernels.size(), 0);
        for (int run = 0; run < std::ssize(schedule_.runs); ++run) runOf[schedule_.runs[run].kernel] = run;
        for (int index = 0; index < std::ssize(schedule_.lifetimes); ++index) {
            const Lifetime& lifetime = schedule_.lifetimes[index];
            if (lifetime.category != Category::Gradients) continue;
            const Storage& storage = step_.storages[lifetime.storage];
            if (storage.creator >= 0 || storage.writers.empty() || !step_.backward.contains(storage.writers.front()))
                continue;
            lazy_.push_back({index, pipeline_.stageOf(storage.writers.front()), runOf[storage.writers.front()]});
        }
    }

    bool isYetToBeMade(const LazyGradient& gradient, int withGradients) const {
        return gradient.stage / pipeline_.ranks < pipeline_.stagesPerRank() - withGradients;
    }

    /// By run, with one micro-batch in flight.
    std::vector<Bytes> aliveAlone(int withGradients) const {
        const RankStretches stretches(schedule_.runs);
        std::vector<Bytes> alive(schedule_.runs.size() + 1, 0);
        const auto count = [&](const Lifetime& lifetime) {
            stretches.forEachStay(lifetime, [&](int first, int last) {
                alive[first] += lifetime.bytes;
                alive[last + 1] -= lifetime.bytes;
            });
        };
        std::ranges::for_each(schedule_.lifetimes, count);
        for (const LazyGradient& gradient : lazy_) {
            const Lifetime& whole = schedule_.lifetimes[gradient.lifetime];
            if (isYetToBeMade(gradient, withGradients))
                count({.bytes = -whole.bytes, .last = gradient.written, .rank = whole.rank});
        }
        std::partial_sum(alive.begin(), alive.end(), alive.begin());
        return alive;
    }

    int stageAt(const Crowd& crowd, int turn) const { return crowd.stage % pipeline_.ranks + turn * pipeline_.ranks; }

    Bytes bytesOf(const Crowd& crowd, int turn) const {
        constexpr double most = 0x1p58;
        const Bytes each = held_[stageAt(crowd, turn)];
        return static_cast<double>(each) * crowd.others[turn] < most ? each * crowd.others[turn] : Bytes(most);
    }

    /// The most that a rank holds in each crowd's pass.
    std::vector<Bytes> crowdPeaks() const {
        std::map<int, std::vector<Bytes>> alone;
        std::vector<Bytes> peaks;
        for (const Crowd& crowd : pipeline_.crowds) {
            std::vector<Bytes>& alive = alone[lazy_.empty() ? 0 : crowd.withGradients];
            if (alive.empty()) alive = aliveAlone(crowd.withGradients);
            const Range runs = passes_[crowd.stage].in(crowd.phase);
            Bytes peak = runs.empty() ? 0 : *std::max_element(alive.begin() + runs.begin, alive.begin() + runs.end);
            for (int turn = 0; turn < std::ssize(crowd.others) && !runs.empty(); ++turn) peak += bytesOf(crowd, turn);
            peaks.push_back(runs.empty() ? 0 : peak + crowd.sentBytes);
        }
        return peaks;
    }

    /// A rank is shown with the gradients that it has at its fullest, and each of its passes at its fullest with those.
    void addCrowds(const std::vector<Bytes>& peaks) {
        const std::vector<Crowd>& crowds = pipeline_.crowds;
        const auto keepFuller = [&](int& best, int index) {
            if (best < 0 || peaks[index] > peaks[best]) best = index;
        };
        std::vector<int> ofRank(pipeline_.ranks, -1);
        for (int index = 0; index < std::ssize(crowds); ++index)
            keepFuller(ofRank[crowds[index].stage % pipeline_.ranks], index);
        const auto gradientsOn = [&](int stage) { return crowds[ofRank[stage % pipeline_.ranks]].withGradients; };
        std::map<std::pair<int, Phase>, int> ofPass;
        for (int index = 0; index < std::ssize(crowds); ++index) {
            const Crowd& crowd = crowds[index];
            if (lazy_.empty() || crowd.withGradients == gradientsOn(crowd.stage))
                keepFuller(ofPass.try_emplace({crowd.stage, crowd.phase}, -1).first->second, index);
        }
        // No forward pass may follow the first backward one. The micro-batches are in flight all the same.
        for (int rank = 0; rank < pipeline_.ranks && pipeline_.stagesPerRank() == 1; ++rank)
            ofPass.try_emplace({rank, Phase::Forward}, ofRank[rank]);
        for (const auto& [pass, index] : ofPass) addCrowd(crowds[index], passes_[pass.first].in(pass.second));
        for (const LazyGradient& gradient : lazy_) {
            Lifetime& lifetime = schedule_.lifetimes[gradient.lifetime];
            if (isYetToBeMade(gradient, gradientsOn(gradient.stage)))
                lifetime.first = std::min(gradient.written + 1, lifetime.last);
        }
    }

    void addCrowd(const Crowd& crowd, Range runs) {
        const PipelineRun::Stage& own = pipeline_.stages[crowd.stage];
        const auto add = [&](StorageId standIn, Category category, Bytes bytes) {
            if (bytes == 0 || runs.empty()) return;
            schedule_.lifetimes.push_back(
                {standIn, category, bytes, runs.begin, runs.end - 1, MemorySpace::Device, {}, own.rank});
        };
        for (int turn = 0; turn < std::ssize(crowd.others); ++turn)
            add(pipeline_.stages[stageAt(crowd, turn)].inFlight, Category::Saved, bytesOf(crowd, turn));
        add(own.sent, Category::Temporaries, crowd.sentBytes);
    }

    const Step& step_;
    const PipelineRun& pipeline_;
    Schedule& schedule_;
    const std::vector<PassRuns> passes_;
    std::vector<Bytes> held_;  ///< By stage: what one micro-batch leaves there between its two passes.
    std::vector<LazyGradient> lazy_;
};

/// Each copy costs the allocator's replay time, so beyond a few the copies grow instead.
void addTensorByTensor(Lifetime crowd, const std::vector<Bytes>& tensors, int mostCopies, Schedule& schedule) {
    const Bytes microBatches = crowd.bytes / std::max<Bytes>(1, std::reduce(tensors.begin(), tensors.end()));
    const Bytes copies = std::min<Bytes>(microBatches, mostCopies);
    for (Bytes copy = 0; copy < copies; ++copy) {
        for (const Bytes bytes : tensors) {
            crowd.bytes = bytes * ((microBatches + copy) / copies);
            schedule.lifetimes.push_back(crowd);
        }
    }
}

}  // namespace

void spreadOverRanks(const Step& step, Schedule& schedule) {
    RankSpreader(step, schedule).run();
}

std::vector<Schedule> schedulesOfRanks(const Step& step, const Schedule& schedule) {
    const PipelineRun& pipeline = *step.pipeline;
    const std::vector<PassRuns> passes = passRunsOf(step, schedule.runs);
    const RankStretches stretches(schedule.runs);
    std::vector<Schedule> ofRanks(pipeline.ranks);
    for (const Run run : schedule.runs) ofRanks[run.rank].runs.push_back(run);
    std::vector<std::vector<Bytes>> held(pipeline.stages.size());
    // The stages' stand-ins were added together, and their lifetimes come after all others.
    const int firstStandIn = pipeline.stages.front().inFlight.value;
    const int mostCopies = std::max(1, 8 / (pipeline.stagesPerRank() * pipeline.stagesPerRank()));
    for (const Lifetime& lifetime : schedule.lifetimes) {
        Lifetime own = lifetime;
        own.first = stretches.placeOn(own.rank, lifetime.first);
        own.last = stretches.placeOn(own.rank, lifetime.last + 1) - 1;
        if (own.last < own.first || own.bytes == 0) continue;
        if (const int stage = own.storage.value - firstStandIn; stage >= 0 && stage < std::ssize(held)) {
            addTensorByTensor(own, held[stage], mostCopies, ofRanks[own.rank]);
            continue;
        }
        ofRanks[own.rank].lifetimes.push_back(own);
        const int stage = stageMaking(step, schedule, lifetime);
        if (stage >= 0 && waitsForBackward(lifetime, passes[stage])) held[stage].push_back(own.bytes);
    }
    return ofRanks;
}

}  // namespace tidemark
