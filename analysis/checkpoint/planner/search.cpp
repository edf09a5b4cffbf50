// The default planner: options for each stretch, their best combinations, then local search on the simulator.
#include <chrono>
#include <cmath>
#include <limits>
#include <numeric>
#include <set>

#include "analysis/checkpoint/offloads.h"
#include "analysis/checkpoint/planner/combine.h"
#include "analysis/checkpoint/planner/finalists.h"
#include "analysis/checkpoint/planner/mutation.h"
#include "analysis/checkpoint/planner/options.h"
#include "analysis/checkpoint/planner/pipeline_search.h"
#include "analysis/checkpoint/quick_plans.h"
#include "analysis/checkpoint/rules.h"
#include "analysis/checkpoint/strategies/chain_plans.h"
#include "analysis/support/parallel.h"

namespace tidemark {
namespace {

class FrontierSearch {
public:
    FrontierSearch(const Step& step, const Stages& stages, const SearchOptions& options)
        : step_(step),
          stages_(stages),
          options_(options),
          space_(step, stages, options),
          table_(space_.units.size()),
          finalists_(step, options.target),
          scorers_(workerCount(), Scorer(space_)) {}

    Frontier run() {
        search();
        std::vector<Scored> plans = archive_.plans();
        if (waitsForHost()) addWholeModulePlans(plans);
        return options_.candidatesOnly ? finalists_.frontierOf(plans) : withBounds(plans);
    }

private:
    static constexpr int firstPoints = 64;
    static constexpr int mostPoints = 600;

    void search() {
        archive_.offer(scorers_.front().score(space_.pinned));
        if (archive_.plans().front().peak > space_.updatePeak && !step_.backward.empty()) {
            if (step_.hasOneRound()) {
                combineStretches();
            } else {
                offerFirstStages();
            }
            offerRegionPlans();
            publish("Refining");
            refine();
            publish("Proving bounds");
        }
    }

    bool waitsForHost() const {
        const auto waits = [&](const Scored& scored) {
            return !scored.plan.hasOnlyModules() &&
                   stepTimeOf(step_, schedulePlan(step_, scored.plan)).lanes[LaneKind::Host].exposedSeconds > 0;
        };
        const std::vector<Scored>& plans = archive_.plans();
        return !step_.compilation && !outOfTime() && (waits(plans[plans.size() / 2]) || waits(plans[plans.size() / 8]));
    }

    /// They repeat more on the device, but spare the host the package's Python.
    void addWholeModulePlans(std::vector<Scored>& plans) {
        SearchOptions narrower{.target = options_.target & Target::wholeModules(),
                               .pins = options_.pins,
                               .candidatesOnly = options_.candidatesOnly,
                               .stop = options_.stop};
        if (!space_.pinned.hasOnlyModules()) return;
        FrontierSearch other(step_, stages_, narrower);
        other.search();
        // They come first, so that of two plans with the same figures theirs is the one that is timed.
        plans.insert(plans.begin(), other.archive_.plans().begin(), other.archive_.plans().end());
        const auto figures = [](const Scored& scored) { return std::pair(scored.peak, scored.ticks); };
        std::ranges::stable_sort(plans, {}, figures);
        plans.erase(std::ranges::unique(plans, {}, figures).begin(), plans.end());
        finalists_.forget();
    }

    /// Simulating a plan takes as long as the step is, so a very long step gets fewer of them: down to a quarter.
    int affordable(int plans) const {
        constexpr std::int64_t usualKernels = 20'000;
        if (options_.timeLimit) return plans;
        return std::clamp<std::int64_t>(plans * usualKernels / step_.backward.end, plans / 4, plans);
    }

    bool outOfTime() const {
        const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - started_;
        return options_.stop.stop_requested() || (options_.timeLimit && spent.count() >= *options_.timeLimit);
    }

    /// This takes the step for one chain, in which what a stretch holds lasts through all later ones.
    void combineStretches() {
        std::vector<Range> units;
        for (int unit = 0; unit < std::ssize(table_); ++unit) units.push_back({unit, unit + 1});
        addOptions(units);
        combine(affordable(firstPoints), "Trying longer stretches");
        if (!outOfTime()) addOptions(longStretches(space_));
        combine(options_.timeLimit && outOfTime() ? firstPoints : affordable(mostPoints), "Trying nested regions");
    }

    /// Starting points for a step of several rounds, which is no such chain.
    void offerFirstStages() {
        const int count = static_cast<int>(stages_.size());
        const int points = std::min(count, firstPoints);
        std::vector<BoundPlan> plans;
        for (int point = 1; point <= points; ++point)
            plans.push_back(recomputeFirstStages(step_, stages_, count * point / points));
        offerBesidePins(std::move(plans));
    }

    void addOptions(const std::vector<Range>& stretches) {
        std::vector<std::vector<Option>> found(stretches.size());
        forEachInParallel(static_cast<int>(stretches.size()), [&](int index, int worker) {
            const bool skipped = options_.stop.stop_requested() || (stretches[index].size() > 1 && outOfTime());
            if (!skipped) found[index] = optionsFor(space_, stretches[index], scorers_[worker], tradeoffs_);
        });
        for (std::size_t i = 0; i < stretches.size(); ++i)
            std::ranges::move(found[i], std::back_inserter(table_[stretches[i].begin]));
    }

    /// Scores in parallel and offers in order, so that the result does not depend on the threads.
    template <class Score>
    void offerAll(std::size_t count, Score score) {
        std::vector<std::optional<Scored>> scored(count);
        forEachInParallel(static_cast<int>(count), [&](int index, int worker) {
            if (!options_.stop.stop_requested()) scored[index] = score(index, scorers_[worker]);
        });
        for (std::optional<Scored>& each : scored) {
            if (each) archive_.offer(std::move(*each));
        }
    }

    void combine(int points, std::string_view next) {
        const auto combinations = combineOptions(space_, table_, points, options_.stop);
        offerAll(combinations.size(), [&](int index, Scorer& scorer) {
            Scored found = scorer.score(planOf(combinations[index]));
            BoundPlan sorted = sortedPlanOf(space_, combinations[index]);
            if (sorted == found.plan) return found;
            Scored tidy = scorer.score(std::move(sorted));
            return tidy.peak <= found.peak && tidy.ticks <= found.ticks ? tidy : found;
        });
        publish(next);
    }

    /// What an expert would try, so that the frontier is never worse, and the chain solver's deep nestings.
    void offerRegionPlans() {
        constexpr int chainCount = 48;
        const bool canGoLower = archive_.plans().front().peak > space_.updatePeak && !outOfTime();
        std::vector<BoundPlan> plans =
            canGoLower ? chainPlans(step_, stages_, affordable(chainCount)) : std::vector<BoundPlan>();
        for (const int every : {1, 2}) {
            BoundPlan& blocks = plans.emplace_back();
            int seen = 0;
            for (int stage = 0; stage < std::ssize(stages_); ++stage) {
                if (stages_[stage].isBlock && seen++ % every == 0)
                    append(blocks, {regionsOver(step_, stages_, {stage, stage + 1})});
            }
        }
        offerBesidePins(std::move(plans));
    }

    void offerBesidePins(std::vector<BoundPlan> plans) {
        offerAll(plans.size(), [&](int index, Scorer& scorer) -> std::optional<Scored> {
            BoundPlan& plan = plans[index];
            plan.regions = space_.limiter.withoutSpans(std::move(plan.regions));
            std::erase_if(plan.regions,
                          [&](const BoundPlan::Region& region) { return space_.touchesPins(region.members); });
            append(plan, space_.pinned);
            normalize(step_, plan);
            return whyNotApply(step_, plan).empty() ? std::optional(scorer.score(std::move(plan))) : std::nullopt;
        });
    }

    /// Among identical layers a trifling gain is not worth a plan that is harder to read.
    std::pair<Ticks, Bytes> margins() const {
        std::set<int> kinds;
        const bool repeats = std::ranges::any_of(
            stages_, [&](const Stage& stage) { return stage.isBlock && !kinds.insert(stage.kind).second; });
        const Ticks forward = std::accumulate(space_.ticks.begin(), space_.ticks.end(), Ticks{0});
        return repeats ? std::pair(forward / 1000, archive_.plans().front().peak / 1000)
                       : std::pair(Ticks{0}, Bytes{0});
    }

    /// The combinations are weakest at the lowest peaks, so those get most of the effort.
    const Scored& parentFor(std::uint64_t seed) const {
        constexpr int digits = std::numeric_limits<double>::digits;
        const double fraction = std::ldexp(static_cast<double>(seed >> (64 - digits)), -digits);
        const std::vector<Scored>& plans = archive_.plans();
        return plans[static_cast<std::size_t>(std::pow(fraction, 3) * static_cast<double>(plans.size()))];
    }

    void refine() {
        // Its multiples spread evenly over all 64-bit numbers.
        constexpr std::uint64_t goldenRatio = 0x9E3779B97F4A7C15ULL;
        constexpr int parents = 16;
        constexpr int children = 16;
        // Some gains take two changes, so a few walks that have found nothing now and then go on from a worse plan.
        constexpr int walksPerExplorer = 4;
        constexpr int triesPerWander = 4;
        const std::int64_t kernelVisits = options_.candidatesOnly ? 4'000'000 : 24'000'000;
        constexpr std::int64_t costOfAnyPlan = 300;
        const std::int64_t rounds = kernelVisits / (step_.backward.end + costOfAnyPlan) / (parents * children);
        const auto [margin, peakMargin] = margins();
        for (std::int64_t round = 0; (options_.timeLimit || round < rounds) && !outOfTime(); ++round) {
            offerAll(parents, [&, margin = margin, peakMargin = peakMargin](int index, Scorer& scorer) {
                const std::uint64_t seed = (round * parents + index + 1) * goldenRatio;
                const Scored& parent = parentFor(seed);
                const bool explores = index % walksPerExplorer == 0;
                Scored current = scorer.score(parent.plan);
                std::optional<Scored> best;
                std::optional<Mutator> mutator(std::in_place, space_, archive_, scorer.aliveAtPeak(), seed);
                for (int child = 1; child < children; ++child) {
                    Scored mutant = scorer.score(mutator->mutate(current.plan));
                    const bool better = !best || (mutant.peak <= best->peak && mutant.ticks <= best->ticks);
                    const bool found = better && archive_.improves(mutant, margin, peakMargin);
                    const bool wanders = explores && !best && child % triesPerWander == 0;
                    if (!found && !wanders) continue;
                    current = std::move(mutant);
                    if (found) best = current;
                    mutator.emplace(space_, archive_, scorer.aliveAtPeak(), seed + child);
                }
                return best;
            });
        }
    }

    void publish(std::string_view next) {
        if (options_.onProgress && !options_.stop.stop_requested())
            options_.onProgress(finalists_.frontierOf(archive_.plans()), next);
    }

    Frontier withBounds(const std::vector<Scored>& finalists) {
        std::vector<int> instants;
        const std::vector<Scored>& plans = archive_.plans();
        for (const std::size_t index : {plans.size() - 1, plans.size() / 2, plans.size() / 8}) {
            // The bound's proof needs all saves made before any is used, and in memory while they are.
            if (step_.compilation || !step_.hasOneRound() || (plans[index].ticks == 0 && plans.size() == 1)) break;
            scorers_.front().score(plans[index].plan);
            const int instant = std::max(scorers_.front().peakKernel(), step_.backward.begin);
            if (step_.backward.contains(instant) && std::ranges::count(instants, instant) == 0)
                instants.push_back(instant);
        }
        Frontier result = finalists_.frontierOf(finalists);
        result.pins = options_.pins;
        finalists_.prove(result, LowerBound(space_, instants, options_.stop));
        return result;
    }

    const std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
    const Step& step_;
    const Stages& stages_;
    const SearchOptions& options_;
    const SearchSpace space_;
    OptionTable table_;
    Finalists finalists_;
    std::vector<Scorer> scorers_;
    Tradeoffs tradeoffs_;
    PlanArchive archive_;
};

}  // namespace

Frontier searchFrontier(const Step& step, const Stages& stages, const SearchOptions& options) {
    if (step.pipeline) return searchPipeline(step, stages, options);
    return withOffloads(step, stages, FrontierSearch(step, stages, options).run(), options.stop);
}

}  // namespace tidemark
