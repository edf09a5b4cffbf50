#include "analysis/advice/advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "analysis/advice/changes.h"
#include "analysis/advice/combiner.h"
#include "analysis/checkpoint/offloads.h"
#include "analysis/checkpoint/rules.h"
#include "analysis/layouts/search.h"
#include "analysis/simulation/best_plan.h"
#include "analysis/step/framework.h"
#include "analysis/support/error.h"
#include "analysis/support/parallel.h"

namespace tidemark {
namespace {

double samplesOf(const Step& step) {
    return static_cast<double>(layoutOf(step).globalBatch());
}

class Adviser {
public:
    explicit Adviser(const ChangeTrials& trials) : trials_(trials), present_(trials.present), step_(present_.step()) {}

    std::vector<Advice> run() {
        std::vector<Change> changes = changesFor(step_.setup);
        offerEach(changes);
        offerMicroBatches(changes);
        offerCheckpoints();
        const auto isCheap = [](const Line& line) { return line.advice.fits() && line.price <= Price::Rounding; };
        if (!present_.fits() && std::ranges::none_of(lines_, isCheap)) offerCombinations(changes);
        if (!present_.fits() && std::ranges::none_of(lines_, isCheap)) offerLayout();

        // Where the step does not fit, the cheapest way to make it fit; otherwise the largest saving.
        std::ranges::stable_sort(lines_, {}, [&](const Line& line) {
            const bool cures = line.advice.fits() && !present_.fits();
            return std::tuple(!cures, cures ? std::max(line.price, Price::Rounding) : Price::Nothing,
                              cures ? line.advice.timeChange : static_cast<double>(line.advice.peakChange));
        });
        std::vector<Advice> ranked;
        ranked.reserve(lines_.size());
        for (Line& line : lines_) ranked.push_back(std::move(line.advice));
        return ranked;
    }

private:
    struct Line {
        Advice advice;
        Price price = Price::Nothing;
    };

    void offerEach(const std::vector<Change>& changes) {
        const int together = ChangeTrials::atOnce(), count = static_cast<int>(changes.size());
        for (int first = 0; first < count; first += together) {
            std::vector<std::optional<Simulation>> tried(std::min(together, count - first));
            forEachInParallel(static_cast<int>(tried.size()), [&](int index) {
                tried[index] = trials_.run({changes[first + index]});
                if (tried[index] && isWorthOffering(*tried[index])) tried[index]->demand();
            });
            for (int index = 0; index < std::ssize(tried); ++index) offer({changes[first + index]}, tried[index]);
        }
    }

    bool isWorthOffering(const Simulation& tried) const {
        const Bytes peak = present_.evaluation.peakBytes;
        return peak - tried.evaluation.peakBytes >= std::max<Bytes>(1, peak / 200) ||
               (!present_.fits() && fitsAtAll(tried));
    }

    void offer(const std::vector<Change>& changes, const std::optional<Simulation>& tried) {
        if (!tried || !isWorthOffering(*tried)) return;
        const Bytes saved = present_.evaluation.peakBytes - tried->evaluation.peakBytes;
        std::vector<std::string_view> titles;
        std::vector<std::string_view> caveats;
        Price price = Price::Nothing;
        for (const Change& change : changes) {
            titles.push_back(change.title);
            if (!change.caveat.empty() && std::ranges::count(caveats, change.caveat) == 0)
                caveats.push_back(change.caveat);
            price = std::max(price, change.price);
        }
        const Bytes host = tried->evaluation.hostPeakBytes;
        const std::string ofHost = fmt::format("needs {} of host memory", formatBytes(host));
        if (host > present_.evaluation.hostPeakBytes) caveats.push_back(ofHost);
        const double time = tried->secondsBeside(present_) / samplesOf(tried->step()) /
                            (present_.secondsBeside(*tried) / samplesOf(step_));
        lines_.push_back({{tried->digest(), fmt::to_string(fmt::join(titles, " + ")),
                           fmt::to_string(fmt::join(caveats, "; ")), -saved, time - 1},
                          price});
    }

    /// Offers the largest micro-batch that fits, and adds the smallest to `changes`.
    void offerMicroBatches(std::vector<Change>& changes) {
        const std::vector<Change> splits = microBatchChangesFor(step_);
        if (splits.empty()) return;
        const Change& split = *std::partition_point(splits.begin(), splits.end() - 1, [&](const Change& change) {
            const auto tried = trials_.run({change});
            return !tried || !fitsAtAll(*tried);
        });
        offer({split}, trials_.run({split}));
        changes.insert(std::ranges::upper_bound(changes, split.price, {}, &Change::price), splits.back());
    }

    /// The fastest plan that fits; or the best saving for a tenth more time if the step fits; or else the lowest peak.
    Simulation chooseFrom(const Frontier& frontier, const BaselinePtr& baseline) const {
        const auto isCheap = [&](const FrontierPoint& point) {
            return point.stepSeconds <= 1.1 * present_.evaluation.stepSeconds;
        };
        const FrontierPoint point = present_.fits()
                                        ? *std::find_if(frontier.points.begin(), frontier.points.end() - 1, isCheap)
                                        : bestPlanFor(baseline, trials_.scenario.budget, frontier, trials_.stop);
        return Simulation(baseline, point.plan, trials_.scenario.budget);
    }

    void offerOffload(const Frontier& frontier, const Simulation& recomputing) {
        if (step_.setup.offload.contains(Offload::Activations) || !whyNotOffload(step_).empty()) return;
        // Allowing it changes no kernel.
        Step step = present_.baseline->estimate();
        step.setup.offload.insert(Offload::Activations);
        const BaselinePtr baseline = baselineOf(std::move(step), present_.baseline->trace());
        const Simulation found =
            chooseFrom(withOffloads(baseline->step(), baseline->stages(), frontier, trials_.stop), baseline);
        throwIfStopped(trials_.stop);
        const Evaluation &with = found.evaluation, &without = recomputing.evaluation;
        if (found.plan.offloaded.empty() ||
            (with.peakBytes >= without.peakBytes && with.stepSeconds >= 0.99 * without.stepSeconds))
            return;
        offer({{with.recomputingSeconds > 0 ? "Offload + checkpoints" : "Offload activations",
                "has not run on a GPU yet", Price::Hardware}},
              found);
    }

    void offerCheckpoints() {
        if (step_.backward.empty()) return;
        const Frontier frontier =
            searchFrontier(step_, present_.baseline->stages(), {.target = trials_.target, .stop = trials_.stop});
        throwIfStopped(trials_.stop);
        const Simulation planned = chooseFrom(frontier, present_.baseline);
        offer({{"Checkpoints"}}, planned);
        offerOffload(frontier, planned);
        if (present_.fits()) return;
        if (const auto other = offerExpandable(planned, frontier, trials_.stop);
            other && other->simulation.plan != present_.plan)
            offer({{other->simulation.plan.empty() ? "Expandable segments, no checkpoints"
                                                   : "Expandable segments + checkpoints"}},
                  other->simulation);
    }

    /// Where data parallelism has not helped: the present devices split otherwise, or else the fewest that fit.
    void offerLayout() {
        const auto shardsEnough = [&](const Line& line) {
            const Setup& setup = line.advice.setup;
            return line.advice.fits() && withDegrees(setup, {}) == withDegrees(step_.setup, {});
        };
        if (step_.backward.empty() || trials_.scenario.budget || std::ranges::any_of(lines_, shardsEnough)) return;
        constexpr int fewTrials = 4;
        const bool spread = step_.setup.ranks > 1;
        LayoutRequest request{.ranks = step_.setup.ranks,
                              .globalBatch = spread ? layoutOf(step_).globalBatch() : 0,
                              .trials = fewTrials,
                              .stop = trials_.stop};
        try {
            LayoutResults found = spread ? searchLayouts(step_.graph, step_.setup, request) : LayoutResults();
            if (found.best() == nullptr) found = searchFewestDevices(step_.graph, step_.setup, request);
            throwIfStopped(trials_.stop);
            if (found.best() == nullptr || found.ranks == 1) return;
            const ParallelLayout& layout = found.best()->layout;
            const bool more = layout.ranks > step_.setup.ranks;
            offer({{fmt::format("{} on {} devices ({})", layout.degrees(), layout.ranks, found.best()->details()),
                    fmt::format("{}; a search for layouts may find a faster one",
                                more ? "needs more devices" : "changes rounding"),
                    more ? Price::Hardware : Price::Rounding}},
                  simulate(step_.graph, *found.best()->digest, trials_.stop));
        } catch (const InputError&) {
            return;  // This step or device has no layouts.
        }
    }

    void offerCombinations(std::vector<Change> changes) {
        using enum Change::Combines;
        std::erase_if(changes, [](const Change& change) { return change.combines == Never; });
        std::vector<Change> usual = changes;
        std::erase_if(usual, [](const Change& change) { return change.combines == AsLastResort; });
        Combiner combiner(trials_);
        const Combiner::Result found = combiner.combine(usual);
        offerCombination(found.changes);
        if (!found.weightsFitOnPresentHardware) return;  // The last resort frees no weights.
        const auto cures = [](const Line& line) { return line.advice.fits() && line.price < Price::Hardware; };
        if (usual.size() == changes.size() || std::ranges::any_of(lines_, cures)) return;
        std::erase_if(changes, [](const Change& change) { return change.price == Price::Hardware; });
        std::ranges::stable_partition(changes, [](const Change& change) { return change.combines == AsLastResort; });
        offerCombination(combiner.combine(changes).changes);
    }

    void offerCombination(std::vector<Change> chosen) {
        if (chosen.empty()) return;
        const std::optional<Simulation> best = trials_.run(chosen, ChangeTrials::Replan::ToFitCheaply);
        if (!best) return;
        if (const Plan plan = best->digest().plan; plan != trials_.scenario.plan && !plan.recompute.empty())
            chosen.push_back({"checkpoints"});
        if (chosen.size() > 1) offer(chosen, best);
    }

    const ChangeTrials& trials_;
    const Simulation& present_;
    const Step& step_;
    std::vector<Line> lines_;
};

}  // namespace

std::string Advice::text() const {
    const double percent = 100 * timeChange;
    const std::string time =
        std::abs(percent) < 0.05 ? "same" : fmt::format("{:+.{}f}%", percent, std::abs(percent) < 10 ? 1 : 0);
    return fmt::format("{}: {}, {} time per sample", title, formatBytes(peakChange), time);
}

std::vector<Advice> advise(const Simulation& present, const std::stop_token& stop, const Target& target) {
    return Adviser(ChangeTrials(present, stop, target)).run();
}

}  // namespace tidemark
