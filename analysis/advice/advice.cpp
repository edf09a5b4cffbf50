#include "analysis/advice/advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "analysis/advice/changes.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

class Adviser {
public:
    Adviser(const Step& step, const BoundPlan& plan, const AdviceRequest& request)
        : step_(step), request_(request), trials_(step, request.budget), present_(trials_.run(plan)) {}

    std::vector<Advice> run() {
        std::vector<Change> changes = changesFor(step_);
        for (const Change& change : changes) offer({change}, simulate({change}, false));
        offerMicroBatches(changes);
        offerCheckpoints();
        const auto isCheap = [](const Line& line) { return line.advice.fits() && line.price <= Price::Rounding; };
        if (!present_.fits() && std::ranges::none_of(lines_, isCheap)) offerCombination(changes);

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

    /// Under the present plan, or if that does not fit and `replans`, under a quick one. Nothing if it is impossible.
    std::optional<Trial> simulate(const std::vector<Change>& changes, bool replans) const {
        throwIfStopped(request_.stop);
        Setup setup = step_.setup;
        for (const Change& change : changes) change.make(setup);
        try {
            const Step step = buildStep(step_.graph, setup);
            const Trials trials(step, request_.budget);
            const Trial trial = trials.run(bindWhatFits(step, present_.plan));
            return trial.fits() || !replans ? trial : trials.runQuickPlan();
        } catch (const InputError&) {
            return std::nullopt;
        }
    }

    void offer(const std::vector<Change>& changes, const std::optional<Trial>& trial) {
        if (!trial) return;
        const bool cures = trial->fits() && !present_.fits();
        const Bytes saved = present_.peakBytes - trial->peakBytes;
        if (!cures && saved < std::max<Bytes>(1, present_.peakBytes / 200)) return;
        std::vector<std::string_view> titles;
        std::vector<std::string_view> caveats;
        Price price = Price::Nothing;
        for (const Change& change : changes) {
            titles.push_back(change.title);
            if (!change.caveat.empty() && std::ranges::count(caveats, change.caveat) == 0)
                caveats.push_back(change.caveat);
            price = std::max(price, change.price);
        }
        const double time = trial->stepSeconds / trial->setup.ranks / (present_.stepSeconds / present_.setup.ranks);
        lines_.push_back({{*trial, fmt::to_string(fmt::join(titles, " + ")), fmt::to_string(fmt::join(caveats, "; ")),
                           -saved, time - 1},
                          price});
    }

    /// Offers the largest micro-batch that fits, and adds the smallest to `changes`.
    void offerMicroBatches(std::vector<Change>& changes) {
        const std::vector<Change> splits = microBatchChangesFor(step_);
        if (splits.empty()) return;
        const Change& split = *std::partition_point(splits.begin(), splits.end() - 1, [&](const Change& change) {
            const auto trial = simulate({change}, false);
            return !trial || !trial->fits();
        });
        offer({split}, simulate({split}, false));
        changes.insert(std::ranges::upper_bound(changes, split.price, {}, &Change::price), splits.back());
    }

    /// The fastest plan that fits; or the best saving for a tenth more time if the step fits; or else the lowest peak.
    void offerCheckpoints() {
        if (step_.backward.empty()) return;
        const Frontier frontier = searchFrontier(step_, findStages(step_), {.stop = request_.stop});
        throwIfStopped(request_.stop);
        const auto isCheap = [&](const FrontierPoint& point) {
            return point.stepSeconds <= 1.1 * present_.stepSeconds;
        };
        const FrontierPoint point = present_.fits()
                                        ? *std::find_if(frontier.points.begin(), frontier.points.end() - 1, isCheap)
                                        : trials_.best(frontier);
        offer({{"Checkpoints"}}, trials_.run(point.plan));
    }

    /// Piles up changes, cheapest first, until the step fits, and then takes back each that it can do without.
    void offerCombination(const std::vector<Change>& changes) {
        std::vector<Change> chosen;
        std::optional<Trial> best;
        for (auto change = changes.begin(); change != changes.end() && !(best && best->fits()); ++change) {
            chosen.push_back(*change);
            if (auto trial = simulate(chosen, true)) {
                best = std::move(trial);
            } else {
                chosen.pop_back();
            }
        }
        if (!best || !best->fits()) return;
        for (auto index = std::ssize(chosen) - 2; index >= 0; --index) {
            std::vector<Change> fewer = chosen;
            fewer.erase(fewer.begin() + index);
            if (auto trial = simulate(fewer, true); trial && trial->fits()) {
                chosen = std::move(fewer);
                best = std::move(trial);
                index = std::ssize(chosen) - 1;  // A later change may have been there only to override this one.
            }
        }
        if (best->plan != present_.plan && !best->plan.recompute.empty()) chosen.push_back({"checkpoints"});
        if (chosen.size() > 1) offer(chosen, best);
    }

    const Step& step_;
    const AdviceRequest& request_;
    const Trials trials_;
    const Trial present_;
    std::vector<Line> lines_;
};

}  // namespace

std::string Advice::text() const {
    const double percent = 100 * timeChange;
    const std::string time =
        std::abs(percent) < 0.05 ? "same" : fmt::format("{:+.{}f}%", percent, std::abs(percent) < 10 ? 1 : 0);
    return fmt::format("{}: {}, {} time", title, formatBytes(peakChange), time);
}

std::vector<Advice> advise(const Step& step, const BoundPlan& plan, const AdviceRequest& request) {
    return Adviser(step, plan, request).run();
}

}  // namespace tidemark
