#include "analysis/simulation/story.h"

#include <fmt/format.h>

#include "analysis/support/wording.h"

namespace tidemark {
namespace {

class StoryTeller {
public:
    explicit StoryTeller(const Simulation& simulation)
        : simulation_(simulation), step_(simulation.step()), device_(step_.setup.device.label), account_(simulation) {}

    Story tell() const {
        if (simulation_.verdict() == Verdict::CannotRun)
            return {"cannot run at these sizes", simulation_.baseline->whyCannotRun()};
        if (!simulation_.isPlanned()) return {verdict(), problem(), cause()};
        return {verdict(), problem(), cause(), plan(), cost()};
    }

private:
    bool trains() const { return !step_.backward.empty(); }

    std::string moreTime() const {
        const double percent = 100 * simulation_.evaluation.extraTime();
        if (percent == 0) return "no more time";
        return percent < 0.05 ? "under 0.1% more time" : fmt::format("{:.1f}% more time", percent);
    }

    std::string overDevice() const {
        return fmt::format("with the allocator and runtime it needs {} more than {} has",
                           formatBytes(-simulation_.spareBytes()), device_);
    }

    std::string verdict() const {
        const bool budgeted = simulation_.budgetBytes() && simulation_.verdict() != Verdict::OverDevice;
        const std::string where = budgeted ? "in " + account_.limitText() : "on " + device_;
        if (simulation_.verdict() != Verdict::Fits) return "does not fit " + where;
        return fmt::format("fits {} {}", where, simulation_.isPlanned() ? "for " + moreTime() : "as it is");
    }

    std::string problem() const {
        const std::string subject =
            trains() ? fmt::format("W{} the step", withoutPlanWords(step_).substr(1)) : "The step";
        const std::string demand = account_.text(account_.before.total);
        if (!simulation_.isPlanned() && simulation_.verdict() == Verdict::OverDevice)
            return fmt::format("{} peaks at {}, within the budget, but {}.", subject, demand, overDevice());
        const char* fits = account_.before.bytes <= account_.limit ? "fits" : "does not fit";
        if (simulation_.budgetBytes())
            return fmt::format("{} {}: it peaks at {}, and the budget is {}.", subject,
                               account_.before.bytes <= account_.limit ? "is within its budget" : fits, demand,
                               account_.limitText());
        return fmt::format("{} {}: it needs {}, and {} has {}.", subject, fits, demand, device_, account_.limitText());
    }

    /// Of a step that does not fit, the part that could give way, unless the rest is too much by itself.
    std::string cause() const {
        const Account::Side& side = account_.before;
        std::vector<std::string> names;
        Account::Units states = 0;
        for (const auto& [category, name] : {std::pair(Category::Weights, "weights"),
                                             {Category::Gradients, "gradients"},
                                             {Category::OptimizerState, "optimizer state"}}) {
            if (side[category] > 0) names.emplace_back(name);
            states += side[category];
        }
        const Account::Units saved = side[Category::Saved], temporaries = side[Category::Temporaries];
        const Account::Units passing = std::max(saved, temporaries);
        if (states == 0 && passing == 0) return {};
        const bool tooMuch = states > account_.unitsOf(account_.limit);
        if (tooMuch || passing == 0 || (side.bytes <= account_.limit && states > passing))
            return fmt::format("At its peak, {} {}take {}.", listed(names), tooMuch ? "alone " : "",
                               account_.text(states));
        const char* what = saved < temporaries ? "temporary tensors"
                           : trains()          ? "activations saved for backward"
                                               : "inputs";
        return fmt::format("At its peak, {} take {}.", what, account_.text(passing));
    }

    std::string plan() const {
        const int chunks = step_.setup.lossChunks;
        if (chunks == 0 || !simulation_.applicable) return fmt::format("The plan {}.", simulation_.description());
        return fmt::format("The plan computes the loss in {} chunk{}{}.", chunks, chunks == 1 ? "" : "s",
                           simulation_.plan.empty() ? "" : ", and " + simulation_.description());
    }

    std::string cost() const {
        const Bytes before = account_.before.bytes, after = account_.after.bytes;
        const std::string change = before == after  ? "frees nothing at the peak"
                                   : before > after ? "frees " + account_.gap(before, after)
                                                    : "adds " + account_.gap(before, after);
        std::string outcome = "and the step fits";
        if (simulation_.verdict() == Verdict::OverDevice) outcome = "but " + overDevice();
        if (simulation_.verdict() == Verdict::OverLimit)
            outcome = "but the step is still " + account_.gap(after, account_.limit) + " over";
        if (simulation_.plan.offloaded.empty()) return fmt::format("That {} for {}, {}.", change, moreTime(), outcome);
        return fmt::format("That {} for {} and {} of host memory, {}. Offloading has not yet run on a GPU.", change,
                           moreTime(), formatBytes(simulation_.evaluation.hostPeakBytes), outcome);
    }

    const Simulation& simulation_;
    const Step& step_;
    const std::string& device_;
    Account account_;
};

}  // namespace

std::vector<std::string> Story::sentences() const {
    std::vector<std::string> all{problem, cause, plan, cost};
    std::erase(all, "");
    return all;
}

Story storyOf(const Simulation& simulation) {
    return StoryTeller(simulation).tell();
}

}  // namespace tidemark
