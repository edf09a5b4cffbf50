// A plan in one line.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/checkpoint/stages.h"

namespace tidemark {
namespace {

std::string listed(const std::vector<std::string>& items, std::size_t most) {
    if (items.size() > most)
        return fmt::format("{} and {} more", fmt::join(items.begin(), items.begin() + most - 1, ", "),
                           items.size() - most + 1);
    if (items.size() == 1) return items.front();
    return fmt::format("{} and {}", fmt::join(items.begin(), items.end() - 1, ", "), items.back());
}

void addOnce(std::vector<std::string>& items, std::string item) {
    if (std::ranges::count(items, item) == 0) items.push_back(std::move(item));
}

/// What people call the tensor that a kernel makes.
std::string kindOfOutput(const Step& step, int index) {
    static const std::set<std::string_view> activations{
        "relu", "gelu", "silu", "tanh", "sigmoid", "mish", "hardswish", "hardsigmoid", "hardtanh", "leaky_relu", "elu"};
    const Kernel& kernel = step.kernels[index];
    const std::string& op = step.graph->ops[kernel.op].type;
    const std::string_view module = step.graph->calls[step.callOf(index)].className();
    const auto moduleIs = [&](std::string_view word) { return module.find(word) != std::string_view::npos; };
    if (op.ends_with("attention")) return "attention";
    if (kernel.family == "matmul" || kernel.family == "conv") return std::string(kernel.family);
    if (op.ends_with("_norm") || moduleIs("Norm")) return "norm";
    if (activations.contains(kernel.family) || moduleIs("Activation") || moduleIs("GELU")) return "activation";
    if (op.starts_with("dropout")) return "dropout";
    if (kernel.family == "_to_copy") return "cast";
    if (kernel.family == "clone" || kernel.family == "cat") return "copy";
    if (op.find("pool") != std::string::npos) return "pool";
    return op.ends_with("loss") ? "loss" : "element-wise";
}

std::string outputsPhrase(const Step& step, std::span<const int> kernels) {
    std::vector<std::string> kinds;
    for (const int kernel : kernels) addOnce(kinds, kindOfOutput(step, kernel));
    std::ranges::sort(kinds);
    return listed(kinds, 5) + " outputs";
}

/// "layers.0-11" for a run of stages.
std::string runLabel(const Stages& stages, int first, int last) {
    const std::string& from = stages[first].label;
    const std::string& to = stages[last].label;
    if (first == last) return from;
    const std::size_t digits = to.find_last_not_of("0123456789") + 1;
    const bool sameStem = digits < to.size() && from.find_last_not_of("0123456789") + 1 == digits &&
                          from.starts_with(to.substr(0, digits));
    return sameStem ? from + "-" + to.substr(digits) : from + " to " + to;
}

/// The words before and after a list of stages.
using Treatment = std::pair<std::string, std::string>;

Treatment treatmentOf(const Step& step, const BoundPlan& plan, const Stage& stage) {
    std::vector<std::string> parts;
    std::vector<int> kept;
    bool whole = false, spanned = false, nested = false;
    for (const BoundPlan::Region& region : plan.regions) {
        const Range kernels = kernelsOf(step, region);
        if (!kernels.overlaps(stage.kernels)) continue;
        nested |= whole;
        if (kernels.contains(stage.kernels)) {
            whole = true;
            spanned |= kernels != stage.kernels;
        } else {
            for (const CallId member : region.members) addOnce(parts, shortPath(step.graph->calls[member].path));
        }
        kept.insert(kept.end(), region.kept.begin(), region.kept.end());
    }
    const std::string keeping = kept.empty() ? "" : ", keeping " + outputsPhrase(step, kept);
    if (whole) return {"", (nested ? " in nested regions" : spanned ? " in spans" : " whole") + keeping};
    const std::span<const int> dropped(std::ranges::lower_bound(plan.dropped, stage.kernels.begin),
                                       std::ranges::lower_bound(plan.dropped, stage.kernels.end));
    std::string action = parts.empty() ? "" : " recompute " + listed(parts, 3) + keeping;
    if (!dropped.empty()) action += (action.empty() ? " drop " : " and drop ") + outputsPhrase(step, dropped);
    return {action.empty() ? "" : "in ", action};
}

}  // namespace

std::string describe(const Step& step, const BoundPlan& plan) {
    if (plan.empty()) return "nothing recomputed";
    const Stages stages = findStages(step);
    struct Clause {
        Treatment treatment;
        std::vector<Range> runs;
        int kernels = 0;
    };
    std::vector<Clause> clauses;
    for (int index = 0; index < std::ssize(stages); ++index) {
        Treatment treatment = treatmentOf(step, plan, stages[index]);
        if (treatment.second.empty()) continue;
        auto clause = std::ranges::find(clauses, treatment, &Clause::treatment);
        if (clause == clauses.end()) clause = clauses.insert(clause, {std::move(treatment)});
        if (clause->runs.empty() || clause->runs.back().end != index) clause->runs.push_back({index, index});
        clause->runs.back().end = index + 1;
        clause->kernels += stages[index].kernels.size();
    }
    // A line has room for the clauses that cover most of the model.
    constexpr std::size_t mostClauses = 3;
    int others = 0;
    while (clauses.size() > mostClauses) {
        const auto least = std::ranges::min_element(clauses, {}, &Clause::kernels);
        for (const Range run : least->runs) others += run.size();
        clauses.erase(least);
    }
    std::vector<std::string> sentences;
    for (const Clause& clause : clauses) {
        std::vector<std::string> labels;
        for (const Range run : clause.runs) labels.push_back(runLabel(stages, run.begin, run.end - 1));
        sentences.push_back(clause.treatment.first + listed(labels, 3) + clause.treatment.second);
    }
    if (others > 0)
        sentences.push_back(fmt::format("other choices in {} more stage{}", others, others == 1 ? "" : "s"));
    return fmt::format("{}", fmt::join(sentences, "; "));
}

}  // namespace tidemark
