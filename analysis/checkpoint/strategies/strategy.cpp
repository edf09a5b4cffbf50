#include "analysis/checkpoint/strategy.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <tuple>

#include "analysis/buffers/device_use.h"
#include "analysis/checkpoint/strategies/candidates.h"
#include "analysis/checkpoint/strategies/marker_plans.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

/// Whether the request allows only one plan, whatever the budget.
bool hasOnePlan(const StrategyRequest& request) {
    return request.strategy == Strategy::Sqrt || request.strategy == Strategy::EveryBlock || request.interval;
}

bool countsSlots(const StrategyRequest& request) {
    return request.budget && request.budget->unit == Budget::Unit::Slots;
}

/// These two order the kernels of a single device.
bool isOutOfPlace(const Step& step, Strategy strategy) {
    return step.pipeline && (strategy == Strategy::Dtr || strategy == Strategy::Free);
}

void checkRequest(const StrategyRequest& request) {
    const std::string_view name = choiceOf(request.strategy).name;
    if (request.interval && request.strategy != Strategy::Uniform) {
        refuse("an interval is for the uniform strategy, not for {}", name);
    }
    if (request.interval && *request.interval < 1) {
        refuse("the interval must be at least one stage, not {}", *request.interval);
    }
    if (request.timeLimit && (std::isnan(*request.timeLimit) || *request.timeLimit <= 0)) {
        refuse("the time limit must be more than zero seconds");
    }
    if (countsSlots(request) && request.strategy != Strategy::Revolve && !hasOnePlan(request)) {
        refuse("{} needs a budget in bytes or a share, such as 24GiB or 60%; a number of checkpoints is for revolve",
               name);
    }
}

bool isSmaller(const Candidate& a, const Candidate& b) {
    return std::tuple(a.peakBytes, a.stepSeconds, a.recipe.index()) <
           std::tuple(b.peakBytes, b.stepSeconds, b.recipe.index());
}

/// Those that no other beats in both peak and time, by rising peak.
std::vector<Candidate> undominated(std::vector<Candidate> candidates) {
    // By pointer: GCC 12 sees uninitialised memory in a swap of variants.
    std::vector<Candidate*> sorted;
    sorted.reserve(candidates.size());
    for (Candidate& candidate : candidates) sorted.push_back(&candidate);
    std::ranges::stable_sort(sorted, [](const Candidate* a, const Candidate* b) { return isSmaller(*a, *b); });
    std::vector<Candidate> kept;
    for (Candidate* candidate : sorted) {
        // Times that differ only by rounding must not count as a gain.
        if (kept.empty() || candidate->stepSeconds < kept.back().stepSeconds * (1 - 1e-8)) {
            kept.push_back(std::move(*candidate));
        }
    }
    return kept;
}

Proposal proposalOf(const Step& step, const Candidate& candidate) {
    const auto* plan = std::get_if<BoundPlan>(&candidate.recipe);
    return {plan ? std::optional(*plan) : std::nullopt, candidate.evaluation(step), true,
            plan ? markersHeld(step, *plan) : 0};
}

Proposal proposeForSlots(const Step& step, const Stages& stages, const StrategyRequest& request, int slotCount) {
    const auto candidates = undominated(hasOnePlan(request) ? candidatesOf(step, stages, request, 0)
                                                            : revolveCandidates(step, stages, slotCount, request));
    Proposal proposal = proposalOf(step, candidates.back());
    proposal.fits = proposal.markers <= slotCount;
    return proposal;
}

}  // namespace

template <>
std::span<const Choice<Strategy>> choicesOf() {
    static constexpr std::array<Choice<Strategy>, 7> choices{{
        {Strategy::Sqrt, "sqrt", "Square root"},
        {Strategy::Uniform, "uniform", "Uniform"},
        {Strategy::EveryBlock, "every-block", "Every block"},
        {Strategy::Revolve, "revolve", "Revolve"},
        {Strategy::Chain, "chain", "Optimal chain"},
        {Strategy::Dtr, "dtr", "Online eviction (DTR)"},
        {Strategy::Free, "free", "Any kernel order (compilers only)"},
    }};
    return choices;
}

Proposal propose(const Step& step, const Stages& stages, const StrategyRequest& request) {
    checkRequest(request);
    if (isOutOfPlace(step, request.strategy))
        refuse("the {} strategy is for one device's memory, not for a pipeline", choiceOf(request.strategy).name);
    if (request.budget && countsSlots(request))
        return proposeForSlots(step, stages, request, request.budget->slotCount);

    Proposal plain{BoundPlan(), evaluate(step, BoundPlan())};
    const Device& device = step.setup.device;
    const bool deviceDecides = !request.budget && !hasOnePlan(request);
    const Bytes budget = request.budget  ? request.budget->limit(plain.evaluation.peakBytes)
                         : deviceDecides ? device.poolBytes()
                                         : std::numeric_limits<Bytes>::max();
    const auto excessOf = [&](const Evaluation& evaluation) {
        return deviceDecides ? deviceUseOf(step, evaluation).neededBytes - device.capacity
                             : evaluation.peakBytes - budget;
    };
    const Bytes excess = excessOf(plain.evaluation);
    if (!hasOnePlan(request) && excess <= 0) return plain;

    // A strategy that aims at one peak leaves the room that the plain step needs beside its tensors.
    const Bytes aim = deviceDecides ? std::max<Bytes>(1, plain.evaluation.peakBytes - excess) : budget;
    const auto candidates = undominated(candidatesOf(step, stages, request, aim));
    auto candidate = std::ranges::upper_bound(candidates, budget, {}, &Candidate::peakBytes);
    Proposal proposal;
    do {
        if (candidate != candidates.begin()) --candidate;
        proposal = proposalOf(step, *candidate);
        proposal.fits = excessOf(proposal.evaluation) <= 0;
    } while (!proposal.fits && candidate != candidates.begin());
    return proposal;
}

std::vector<StrategyPoint> sweep(const Step& step, const Stages& stages, Strategy strategy, const std::stop_token& stop,
                                 const Target& target) {
    std::vector<StrategyPoint> points;
    if (isOutOfPlace(step, strategy)) return points;
    for (const Candidate& candidate :
         undominated(candidatesOf(step, stages, {.strategy = strategy, .stop = stop, .target = target}, 0))) {
        points.push_back({{.strategy = strategy, .budget = Budget{.bytes = candidate.peakBytes}, .target = target},
                          candidate.peakBytes,
                          candidate.stepSeconds,
                          candidate.recomputedSeconds,
                          std::holds_alternative<BoundPlan>(candidate.recipe)});
        if (stop.stop_requested()) continue;
        points.back().neededBytes = deviceUseOf(step, proposalOf(step, candidate).evaluation).neededBytes;
    }
    return points;
}

}  // namespace tidemark
