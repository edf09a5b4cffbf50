#include "analysis/advice/advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "analysis/advice/changes.h"
#include "analysis/checkpoint/offloads.h"
#include "analysis/checkpoint/rules.h"
#include "analysis/layouts/search.h"
#include "analysis/simulation/best_plan.h"
#include "analysis/step/framework.h"
#include "analysis/support/error.h"
#include "analysis/support/parallel.h"

namespace tidemark {
namespace {

/// Each takes as much memory as the present one.
int stepsAtOnce() {
    return std::min(workerCount(), 4);
}

/// As `Simulation::fits`, but without replaying the allocator where the tensors alone are too many.
bool fitsAtAll(const Simulation& simulation) {
    return simulation.evaluation.peakBytes <= simulation.limit() && simulation.fits();
}

/// No plan lowers what the step begins with, nor its last update.
bool isBeyondPlans(const Simulation& simulation) {
    const Evaluation& evaluation = simulation.evaluation;
    if (evaluation.phases.empty()) return false;
    Bytes least = evaluation.totalAt(0);
    if (const PhaseRuns& last = evaluation.phases.back(); last.phase == Phase::Update) {
        for (int run = last.runs.begin; run < last.runs.end; ++run) least = std::max(least, evaluation.totalAt(run));
    }
    return least > simulation.limit();
}

double samplesOf(const Step& step) {
    return static_cast<double>(layoutOf(step).globalBatch());
}

class Adviser {
public:
    /// A share becomes bytes, since a share of another setup's peak would be another budget.
    Adviser(const Simulation& present, std::stop_token stop, const Target& target)
        : present_(present),
          step_(present.step()),
          scenario_(present.digest()),
          stop_(std::move(stop)),
          target_(target) {
        if (const auto bytes = present.budgetBytes()) scenario_.budget = Budget{.bytes = *bytes};
    }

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

    struct Attempt {
        Setup setup;
        bool possible = false;
        bool fits = false;
    };

    Setup setupAfter(const std::vector<Change>& changes) const {
        Setup setup = scenario_.setup;
        for (const Change& change : changes) change.make(setup);
        return setup;
    }

    /// Under the present plan, or if that does not fit and `replans`, under a quick one. Nothing if it is impossible.
    std::optional<Simulation> tryOut(const std::vector<Change>& changes, bool replans) const {
        Scenario changed = scenario_;
        changed.trace.reset();
        changed.setup = setupAfter(changes);
        try {
            Simulation tried = simulate(step_.graph, changed, stop_);
            if (replans && !isBeyondPlans(tried) && !fitsAtAll(tried))
                return quickPlanFor(tried.baseline, tried.budget, target_);
            return tried;
        } catch (const InputError&) {
            return std::nullopt;
        }
    }

    void offerEach(const std::vector<Change>& changes) {
        const int together = stepsAtOnce(), count = static_cast<int>(changes.size());
        for (int first = 0; first < count; first += together) {
            std::vector<std::optional<Simulation>> tried(std::min(together, count - first));
            forEachInParallel(static_cast<int>(tried.size()), [&](int index) {
                tried[index] = tryOut({changes[first + index]}, false);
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
            const auto tried = tryOut({change}, false);
            return !tried || !fitsAtAll(*tried);
        });
        offer({split}, tryOut({split}, false));
        changes.insert(std::ranges::upper_bound(changes, split.price, {}, &Change::price), splits.back());
    }

    /// The fastest plan that fits; or the best saving for a tenth more time if the step fits; or else the lowest peak.
    Simulation chooseFrom(const Frontier& frontier, const BaselinePtr& baseline) const {
        const auto isCheap = [&](const FrontierPoint& point) {
            return point.stepSeconds <= 1.1 * present_.evaluation.stepSeconds;
        };
        const FrontierPoint point = present_.fits()
                                        ? *std::find_if(frontier.points.begin(), frontier.points.end() - 1, isCheap)
                                        : bestPlanFor(baseline, scenario_.budget, frontier, stop_);
        return Simulation(baseline, point.plan, scenario_.budget);
    }

    void offerOffload(const Frontier& frontier, const Simulation& recomputing) {
        if (step_.setup.offload.contains(Offload::Activations) || !whyNotOffload(step_).empty()) return;
        // Allowing it changes no kernel.
        Step step = present_.baseline->estimate();
        step.setup.offload.insert(Offload::Activations);
        const BaselinePtr baseline = baselineOf(std::move(step), present_.baseline->trace());
        const Simulation found =
            chooseFrom(withOffloads(baseline->step(), baseline->stages(), frontier, stop_), baseline);
        throwIfStopped(stop_);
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
            searchFrontier(step_, present_.baseline->stages(), {.target = target_, .stop = stop_});
        throwIfStopped(stop_);
        const Simulation planned = chooseFrom(frontier, present_.baseline);
        offer({{"Checkpoints"}}, planned);
        offerOffload(frontier, planned);
        if (present_.fits()) return;
        if (const auto other = offerExpandable(planned, frontier, stop_);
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
        if (step_.backward.empty() || scenario_.budget || std::ranges::any_of(lines_, shardsEnough)) return;
        constexpr int fewTrials = 4;
        const bool spread = step_.setup.ranks > 1;
        LayoutRequest request{.ranks = step_.setup.ranks,
                              .globalBatch = spread ? layoutOf(step_).globalBatch() : 0,
                              .trials = fewTrials,
                              .stop = stop_};
        try {
            LayoutResults found = spread ? searchLayouts(step_.graph, step_.setup, request) : LayoutResults();
            if (found.best() == nullptr) found = searchFewestDevices(step_.graph, step_.setup, request);
            throwIfStopped(stop_);
            if (found.best() == nullptr || found.ranks == 1) return;
            const ParallelLayout& layout = found.best()->layout;
            const bool more = layout.ranks > step_.setup.ranks;
            offer({{fmt::format("{} on {} devices ({})", layout.degrees(), layout.ranks, found.best()->details()),
                    fmt::format("{}; a search for layouts may find a faster one",
                                more ? "needs more devices" : "changes rounding"),
                    more ? Price::Hardware : Price::Rounding}},
                  simulate(step_.graph, *found.best()->digest, stop_));
        } catch (const InputError&) {
            return;  // This step or device has no layouts.
        }
    }

    void offerCombinations(std::vector<Change> changes) {
        using enum Change::Combines;
        std::erase_if(changes, [](const Change& change) { return change.combines == Never; });
        std::vector<Change> usual = changes;
        std::erase_if(usual, [](const Change& change) { return change.combines == AsLastResort; });
        offerCombination(usual);
        const auto cures = [](const Line& line) { return line.advice.fits() && line.price < Price::Hardware; };
        if (usual.size() == changes.size() || std::ranges::any_of(lines_, cures)) return;
        std::erase_if(changes, [](const Change& change) { return change.price == Price::Hardware; });
        std::ranges::stable_partition(changes, [](const Change& change) { return change.combines == AsLastResort; });
        offerCombination(changes);
    }

    /// Tries `listAt(0)` with a quick plan, and on spare cores the lists that will probably be asked for next, of
    /// `count` in all. Changes override each other, so many lists come to a setup that has been tried.
    Attempt attempt(std::ptrdiff_t count, const std::function<std::vector<Change>(int)>& listAt) {
        const auto known = [&](const Setup& setup) { return std::ranges::find(attempts_, setup, &Attempt::setup); };
        const Setup wanted = setupAfter(listAt(0));
        if (known(wanted) != attempts_.end()) return *known(wanted);
        const std::size_t first = attempts_.size();
        std::vector<std::vector<Change>> lists;
        for (int index = 0; index < count && std::ssize(lists) < stepsAtOnce(); ++index) {
            std::vector<Change> list = listAt(index);
            if (known(setupAfter(list)) != attempts_.end()) continue;
            attempts_.push_back({setupAfter(list)});
            lists.push_back(std::move(list));
        }
        forEachInParallel(static_cast<int>(lists.size()), [&](int index) {
            const std::optional<Simulation> tried = tryOut(lists[index], true);
            attempts_[first + index].possible = tried.has_value();
            attempts_[first + index].fits = tried && fitsAtAll(*tried);
        });
        return attempts_[first];
    }

    /// Piles up changes, in order, until the step fits, and then takes back each that it can do without.
    void offerCombination(const std::vector<Change>& changes) {
        std::vector<Change> chosen;
        bool fits = false;
        for (auto change = changes.begin(); change != changes.end() && !fits; ++change) {
            const Attempt outcome = attempt(changes.end() - change, [&](int further) {
                std::vector<Change> more = chosen;
                more.insert(more.end(), change, change + further + 1);
                return more;
            });
            fits = outcome.fits;
            if (outcome.possible) chosen.push_back(*change);
        }
        if (!fits) return;
        for (auto index = std::ssize(chosen) - 2; index >= 0; --index) {
            const auto without = [&](int earlier) {
                std::vector<Change> fewer = chosen;
                fewer.erase(fewer.begin() + index - earlier);
                return fewer;
            };
            if (!attempt(index + 1, without).fits) continue;
            chosen = without(0);
            index = std::ssize(chosen) - 1;  // A later change may have been there only to override this one.
        }
        const std::optional<Simulation> best = tryOut(chosen, true);
        if (!best) return;
        if (const Plan plan = best->digest().plan; plan != scenario_.plan && !plan.recompute.empty())
            chosen.push_back({"checkpoints"});
        if (chosen.size() > 1) offer(chosen, best);
    }

    const Simulation& present_;
    const Step& step_;
    Scenario scenario_;
    std::stop_token stop_;
    Target target_;
    std::vector<Line> lines_;
    std::vector<Attempt> attempts_;
};

}  // namespace

std::string Advice::text() const {
    const double percent = 100 * timeChange;
    const std::string time =
        std::abs(percent) < 0.05 ? "same" : fmt::format("{:+.{}f}%", percent, std::abs(percent) < 10 ? 1 : 0);
    return fmt::format("{}: {}, {} time per sample", title, formatBytes(peakChange), time);
}

std::vector<Advice> advise(const Simulation& present, const std::stop_token& stop, const Target& target) {
    return Adviser(present, stop, target).run();
}

}  // namespace tidemark
