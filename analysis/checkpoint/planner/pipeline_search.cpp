#include "analysis/checkpoint/planner/pipeline_search.h"

#include <numeric>

#include "analysis/checkpoint/planner/archive.h"
#include "analysis/checkpoint/planner/combine.h"
#include "analysis/checkpoint/planner/options.h"
#include "analysis/checkpoint/quick_plans.h"
#include "analysis/memory/ranks.h"
#include "analysis/step/pipeline_run.h"
#include "analysis/support/parallel.h"

namespace tidemark {
namespace {

SearchOptions withoutUpdatePeak(SearchOptions options) {
    options.candidatesOnly = true;
    return options;
}

class PipelineSearch {
public:
    PipelineSearch(const Step& step, const Stages& stages, const SearchOptions& options)
        : step_(step),
          pipeline_(*step.pipeline),
          stages_(stages),
          options_(options),
          space_(step, stages, withoutUpdatePeak(options)),
          table_(space_.units.size()),
          archives_(pipeline_.ranks) {}

    Frontier run() {
        offer({space_.pinned});
        if (!step_.backward.empty()) {
            offerWholeStages();
            if (options_.onProgress && !stopped()) options_.onProgress(merged(firstPoints), "Planning each stage");
            findOptions();
            offerCombinations();
        }
        return merged(stopped() ? firstPoints : affordable(mostPoints));
    }

private:
    static constexpr int firstPoints = 16;
    static constexpr int pointsOfRank = 128;
    static constexpr int mostPoints = 256;

    bool stopped() const { return options_.stop.stop_requested(); }
    int stageOfUnit(int unit) const { return pipeline_.stageOf(space_.units[unit].kernels.begin); }

    int affordable(int plans) const {
        constexpr std::int64_t usualKernels = 10'000;
        return std::clamp<std::int64_t>(plans * usualKernels / step_.backward.end, plans / 4, plans);
    }

    BoundPlan partOn(int rank, const BoundPlan& plan) const {
        BoundPlan part;
        for (std::size_t stage = rank; stage < pipeline_.stages.size(); stage += pipeline_.ranks)
            append(part, partOf(step_, plan, pipeline_.stages[stage].forward));
        return part;
    }

    /// One simulation scores the parts of all ranks.
    void offer(std::vector<BoundPlan> plans) {
        std::vector<std::vector<Scored>> parts(plans.size());
        forEachInParallel(static_cast<int>(plans.size()), [&](int index) {
            if (index > 0 && stopped()) return;
            normalize(step_, plans[index]);
            const BoundPlan plan = space_.limiter.limit(std::move(plans[index]));
            const Evaluation evaluation = evaluate(step_, plan);
            for (const int run : peakRunsByRank(evaluation))
                parts[index].push_back({partOn(evaluation.schedule.runs[run].rank, plan), evaluation.totalAt(run)});
            for (const Run run : evaluation.schedule.runs)
                parts[index][run.rank].ticks += run.repeat ? space_.ticks[run.kernel] : 0;
        });
        for (std::vector<Scored>& ofRanks : parts) {
            for (std::size_t rank = 0; rank < ofRanks.size(); ++rank) archives_[rank].offer(std::move(ofRanks[rank]));
        }
    }

    /// What an expert would try, so that the frontier is never worse.
    void offerWholeStages() {
        const int most = mostStagesOnRank(step_, stages_);
        const int points = std::min(most, firstPoints);
        std::vector<BoundPlan> plans;
        for (int point = 1; point <= points; ++point) {
            const std::vector<int> counts(pipeline_.ranks, most * point / points);
            BoundPlan& plan = plans.emplace_back(recomputeFirstStages(step_, stages_, counts, options_.target));
            std::erase_if(plan.regions, [&](const auto& region) { return space_.touchesPins(region.members); });
            append(plan, space_.pinned);
        }
        offer(std::move(plans));
    }

    void findOptions() {
        std::vector<Range> stretches;
        for (int unit = 0; unit < std::ssize(table_); ++unit) stretches.push_back({unit, unit + 1});
        std::ranges::copy_if(longStretches(space_), std::back_inserter(stretches),
                             [&](Range units) { return stageOfUnit(units.begin) == stageOfUnit(units.end - 1); });
        std::vector<Scorer> scorers(workerCount(), Scorer(space_));
        Tradeoffs tradeoffs;
        std::vector<std::vector<Option>> found(stretches.size());
        forEachInParallel(static_cast<int>(stretches.size()), [&](int index, int worker) {
            if (!stopped()) found[index] = optionsFor(space_, stretches[index], scorers[worker], tradeoffs);
        });
        for (std::size_t i = 0; i < stretches.size(); ++i)
            std::ranges::move(found[i], std::back_inserter(table_[stretches[i].begin]));
    }

    /// By the rank's stages, when it has most in flight.
    const std::vector<int>& othersOn(int rank) const {
        const auto size = [&](const PipelineRun::Crowd& crowd) {
            const int own = crowd.stage / pipeline_.ranks;
            return crowd.stage % pipeline_.ranks == rank ? std::reduce(crowd.others.begin(), crowd.others.end(), own)
                                                         : -1;
        };
        return std::ranges::max_element(pipeline_.crowds, {}, size)->others;
    }

    /// The other ranks' units have one option, which holds nothing.
    OptionTable tableOf(int rank) const {
        const std::vector<int>& others = othersOn(rank);
        OptionTable table(table_.size());
        int nextOwn = static_cast<int>(table.size());
        for (int unit = nextOwn - 1; unit >= 0; --unit) {
            if (pipeline_.stages[stageOfUnit(unit)].rank != rank) {
                if (unit == 0 || pipeline_.stages[stageOfUnit(unit - 1)].rank == rank) table[unit] = {{.end = nextOwn}};
                continue;
            }
            table[unit] = table_[unit];
            for (Option& option : table[unit])
                option.others = option.held * others[stageOfUnit(unit) / pipeline_.ranks];
            nextOwn = unit;
        }
        return table;
    }

    std::vector<BoundPlan> candidatesOn(int rank) const {
        const OptionTable table = tableOf(rank);
        std::vector<BoundPlan> plans;
        for (const auto& combination : combineOptions(space_, table, affordable(pointsOfRank), options_.stop)) {
            // Alike layers may trade their choices only where as many micro-batches wait in each.
            BoundPlan sorted = sortedPlanOf(space_, combination);
            const bool trades = pipeline_.stagesPerRank() == 1 && partOn(rank, sorted) == sorted;
            plans.push_back(trades ? std::move(sorted) : planOf(combination));
        }
        return plans;
    }

    void offerCombinations() {
        std::vector<std::vector<BoundPlan>> ofRanks(pipeline_.ranks);
        forEachInParallel(pipeline_.ranks, [&](int rank) { ofRanks[rank] = candidatesOn(rank); });
        if (stopped()) return;
        std::vector<BoundPlan> plans;
        for (const std::vector<BoundPlan>& own : ofRanks) plans.resize(std::max(plans.size(), own.size()));
        for (std::size_t index = 0; index < plans.size(); ++index) {
            for (const std::vector<BoundPlan>& own : ofRanks)
                append(plans[index], own[std::min(index, own.size() - 1)]);
        }
        offer(std::move(plans));
    }

    /// At most `most` of the peaks at which some rank gains a faster plan, and that all ranks can keep to.
    std::vector<Bytes> budgets(int most) const {
        Bytes least = 0;
        for (const PlanArchive& archive : archives_) least = std::max(least, archive.plans().front().peak);
        std::vector<Bytes> all;
        for (const PlanArchive& archive : archives_) {
            for (const Scored& scored : archive.plans()) all.push_back(std::max(least, scored.peak));
        }
        std::ranges::sort(all);
        all.erase(std::unique(all.begin(), all.end()), all.end());
        if (std::ssize(all) <= most) return all;
        std::vector<Bytes> some;
        for (int point = 0; point < most; ++point) some.push_back(all[point * (all.size() - 1) / (most - 1)]);
        return some;
    }

    FrontierPoint fastestWithin(Bytes budget) const {
        FrontierPoint point;
        for (const PlanArchive& archive : archives_)
            append(point.plan, std::prev(std::ranges::upper_bound(archive.plans(), budget, {}, &Scored::peak))->plan);
        normalize(step_, point.plan);
        point.plan = space_.limiter.limit(std::move(point.plan));
        const Evaluation evaluation = evaluate(step_, point.plan);
        point.peakBytes = evaluation.peakBytes;
        point.stepSeconds = evaluation.stepSeconds;
        point.recomputedSeconds = evaluation.recomputedSeconds;
        point.leastStepSeconds = point.stepSeconds - point.recomputedSeconds;
        return point;
    }

    Frontier merged(int most) const {
        const std::vector<Bytes> limits = budgets(most);
        std::vector<FrontierPoint> points(limits.size());
        forEachInParallel(static_cast<int>(limits.size()),
                          [&](int index) { points[index] = fastestWithin(limits[index]); });
        std::ranges::stable_sort(points, {}, &FrontierPoint::peakBytes);
        Frontier frontier{.target = options_.target, .pins = options_.pins};
        for (FrontierPoint& point : points) {
            if (!frontier.points.empty()) {
                // With room to spare, nothing should be recomputed, even where that only fills a bubble.
                if (point.stepSeconds >= frontier.points.back().stepSeconds && &point != &points.back()) continue;
                if (point.peakBytes == frontier.points.back().peakBytes) frontier.points.pop_back();
            }
            frontier.points.push_back(std::move(point));
        }
        return frontier;
    }

    const Step& step_;
    const PipelineRun& pipeline_;
    const Stages& stages_;
    const SearchOptions& options_;
    const SearchSpace space_;
    OptionTable table_;
    std::vector<PlanArchive> archives_;  ///< By rank.
};

}  // namespace

Frontier searchPipeline(const Step& step, const Stages& stages, const SearchOptions& options) {
    return PipelineSearch(step, stages, options).run();
}

}  // namespace tidemark
