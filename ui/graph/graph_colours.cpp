#include "ui/graph/graph_colours.h"

#include <QRegularExpression>
#include <algorithm>
#include <cmath>
#include <ranges>

#include "analysis/step/compilation.h"
#include "ui/theme/theme.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

double heatOf(const Outline::Node& node, Colouring colouring) {
    return colouring == Colouring::Time ? node.cost.forwardSeconds + node.cost.backwardSeconds
                                        : static_cast<double>(node.cost.savedBytes);
}

QString heatText(double heat, Colouring colouring) {
    return colouring == Colouring::Time ? secondsText(heat) : bytesText(static_cast<Bytes>(heat));
}

}  // namespace

QString figureOf(const Outline::Node& node, Colouring colouring) {
    const double heat = heatOf(node, colouring);
    return heat > 0 ? heatText(heat, colouring) : QString();
}

GraphColours::GraphColours(const Model& model, const layout::Drawing& drawing, const Result& result,
                           Colouring colouring)
    : model_(model), colouring_(colouring) {
    if (colouring != Colouring::Recomputation)
        findSteps(drawing);
    else if (result.model.get() == &model &&
             (result.evaluation.schedule.runs.size() > model.step.kernels.size() || !result.plan.offloaded.empty()))
        sumPlan(result);
}

void GraphColours::sumPlan(const Result& result) {
    std::vector<char> inRegion(result.repeats.size());
    for (const BoundPlan::Region& region : result.plan.regions) {
        const Range kernels = kernelsOf(model_.step, region);
        if (std::all_of(result.repeats.begin() + kernels.begin, result.repeats.begin() + kernels.end,
                        std::logical_not()))
            continue;
        std::fill(inRegion.begin() + kernels.begin, inRegion.begin() + kernels.end, 1);
        for (const int kept : region.kept) inRegion[kept] = 0;
    }
    sums_.resize(inRegion.size() + 1);
    for (std::size_t kernel = 0; kernel < inRegion.size(); ++kernel) {
        // A byte more each, so that kernels which save nothing still count where none does.
        const auto saved = static_cast<double>(model_.costs.savedByKernel[kernel] + 1);
        const Sums& before = sums_[kernel];
        sums_[kernel + 1] = {before.saved + saved, before.remade + (result.repeats[kernel] > 0 ? saved : 0),
                             before.inRegions + inRegion[kernel],
                             before.offloaded + static_cast<double>(result.offloaded[kernel])};
    }
    offloads_ = sums_.back().offloaded > 0;
}

/// Round figures down from the largest closed node: by fours for bytes, and 1, 3, 10 for seconds.
void GraphColours::findSteps(const layout::Drawing& drawing) {
    double most = 1e-9;
    for (const auto& box : drawing.boxes)
        if (!box.open) most = std::max(most, heatOf(model_.outline.nodes[box.node], colouring_));
    const auto floorAt = [&](int rung) {
        if (colouring_ == Colouring::Memory) return std::max(1.0, std::pow(4, rung));
        return std::pow(10, std::floor(rung / 2.0)) * (rung % 2 == 0 ? 1 : 3);
    };
    int rung = 31;
    while (rung > -20 && floorAt(rung) > most) --rung;
    for (double& floor : floors_) floor = floorAt(rung--);
    for (const auto& box : drawing.boxes)
        if (!box.open) used_[stepOf(model_.outline.nodes[box.node])] = true;
}

int GraphColours::stepOf(const Outline::Node& node) const {
    const double heat = heatOf(node, colouring_);
    return static_cast<int>(std::ranges::count_if(floors_, [&](double floor) { return heat < floor; }));
}

QColor GraphColours::colourOf(int step) const {
    constexpr std::array<double, stepCount> strengths{1, 0.68, 0.44, 0.26, 0.12};
    return theme().tint(colouring_ == Colouring::Time ? theme().bounds[0] : theme().kept, strengths[step]);
}

double GraphColours::recomputedShare(Range kernels) const {
    if (sums_.empty() || kernels.empty()) return 0;
    const Sums &before = sums_[kernels.begin], &after = sums_[kernels.end];
    return (after.remade - before.remade) / (after.saved - before.saved);
}

double GraphColours::offloadedShare(Range kernels) const {
    if (!offloads_ || kernels.empty()) return 0;
    const Sums &before = sums_[kernels.begin], &after = sums_[kernels.end];
    return std::min(1.0, (after.offloaded - before.offloaded) / (after.saved - before.saved));
}

GraphColours::Look GraphColours::lookOf(const layout::Drawing::Box& box) const {
    Look look = coloursOf(box);
    const Part& part = model_.outline.nodes[box.node].part;
    if (!model_.step.compilation || box.open || !part) return look;
    const Range kernels = model_.kernelsOf(part.ops);
    const auto launches = [&](int kernel) { return compiledPart(model_.step, kernel).launches; };
    look.fused = !kernels.empty() && std::ranges::none_of(std::views::iota(kernels.begin, kernels.end), launches);
    return look;
}

GraphColours::Look GraphColours::coloursOf(const layout::Drawing::Box& box) const {
    const Theme& t = theme();
    const Outline::Node& node = model_.outline.nodes[box.node];
    if (!node.part) return {t.tint(t.text, 0.07), box.open ? t.divider : QColor(Qt::transparent)};
    Look look{box.open && node.depth % 2 == 1 ? t.tint(t.text, 0.03) : t.surface, box.open ? t.divider : t.border};
    if (colouring_ != Colouring::Recomputation) {
        if (const int step = stepOf(node); !box.open && step < stepCount)
            look = {colourOf(step), colourOf(std::max(0, step - 2))};
        return look;
    }
    const Range kernels = model_.kernelsOf(node.part.ops);
    if (sums_.empty() || kernels.empty()) return look;
    const double share = recomputedShare(kernels);
    look.offloaded = box.open ? 0 : offloadedShare(kernels);
    if (look.offloaded > 0.99 && share < 0.01) return {t.tint(t.offloaded, 0.16), t.offloaded};
    if (share > 0.99 || sums_[kernels.end].inRegions - sums_[kernels.begin].inRegions == kernels.size())
        return {t.tint(t.recomputed, box.open ? 0.07 : 0.24), t.recomputed, 0, look.offloaded};
    look.recomputed = box.open ? 0 : share;
    return look;
}

std::vector<LegendEntry> GraphColours::legend() const {
    static const QRegularExpression zeros(R"(\.0+\b)");
    std::vector<LegendEntry> entries;
    if (colouring_ == Colouring::Recomputation) entries.push_back({"Recomputed", theme().recomputed});
    if (offloads_) entries.push_back({"Offloaded", theme().offloaded});
    for (int step = 0; step < stepCount; ++step)
        if (used_[step]) entries.push_back({"≥ " + heatText(floors_[step], colouring_).remove(zeros), colourOf(step)});
    if (model_.step.compilation) entries.push_back({"Fused into a later node", theme().muted, LegendEntry::Dotted});
    if (!model_.step.backward.empty()) entries.push_back({"Checkpoint", theme().critical, LegendEntry::Dashed});
    entries.push_back({"Critical path", theme().critical, LegendEntry::Line});
    return entries;
}

QString GraphColours::caption() const {
    return colouring_ == Colouring::Time
               ? "Figures are forward and backward time. Edges carry shapes."
               : "Figures are bytes saved for backward without checkpoints. Edges carry shapes.";
}

}  // namespace tidemark
