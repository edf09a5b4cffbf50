#include "ui/panels/inspector_page.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "analysis/step/compilation.h"
#include "ui/panels/inspector_reasons.h"
#include "ui/theme/theme.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

constexpr std::size_t mostListed = 5;

/// A name of any length may come from a file.
QString escaped(const QString& text) {
    return text.left(600).toHtmlEscaped();
}

QString quiet(const QString& markup) {
    return QString("<span style='color:%1'>%2</span>").arg(theme().muted.name(), markup);
}

QString linkTo(const char* kind, qsizetype index, const QString& text) {
    return QString("<a href='%1:%2' style='text-decoration:none'>%3</a>")
        .arg(kind, QString::number(index), escaped(text));
}

/// A title, then facts in two columns under headings.
class InspectorSheet {
public:
    InspectorSheet(const QString& title, const QString& aside)
        : markup_("<div><span style='font-weight:600'>" + escaped(title) + "</span>&nbsp; " + quiet(escaped(aside)) +
                  "</div>") {}

    void fact(const QString& name, const QString& markup) {
        if (!markup.isEmpty()) rows_ += "<tr><td width=74>" + quiet(name) + "</td><td>" + markup + "</td></tr>";
    }
    void block(const QString& markup, int gap) {
        closeTable();
        markup_ += QString("<div style='margin-top:%1px'>%2</div>").arg(QString::number(gap), markup);
    }
    QString finish() {
        closeTable();
        return markup_;
    }

private:
    void closeTable() {
        if (rows_.isEmpty()) return;
        markup_ += "<table cellspacing=0 cellpadding=0 style='margin-top:5px'>" + std::exchange(rows_, {}) + "</table>";
    }

    QString markup_, rows_;
};

QString typeOf(const Shape& shape, DType dtype) {
    return escaped(literal(formatShape(shape))) + ' ' + quiet(literal(nameOf(dtype)));
}

QString tensorList(const Step& step, const std::set<TensorId>& tensors) {
    QStringList lines;
    for (const TensorId id : tensors) {
        if (lines.size() == mostListed)
            return lines.join("<br>") + "<br>" + quiet(QString("and %1 more").arg(tensors.size() - mostListed));
        lines << typeOf(step.shapes[id], step.dtypes[id]);
    }
    return lines.join("<br>");
}

QString sourceOf(const Op& op) {
    QStringList lines;
    if (!op.source.empty()) lines << "<code>" + escaped(literal(op.source)) + "</code>";
    if (!op.location.empty()) lines << quiet(escaped(literal(op.location)));
    return lines.join("<br>");
}

QString reasonList(const Result& result, const Lifetime& lifetime) {
    QStringList lines;
    for (const Reason& reason : whyAlive(result, lifetime))
        lines << escaped(reason.opening()) +
                     (reason.op ? ' ' + linkTo("op", reason.op.value, nameOfOp(*result.model, reason.op)) : "");
    return lines.join("<br>");
}

/// The tensors that cross a part's border.
void addShapes(InspectorSheet& sheet, const Step& step, Range ops) {
    const Graph& graph = *step.graph;
    std::set<TensorId> inputs, weights, outputs;
    const auto madeInside = [&](TensorId id) { return ops.contains(graph.tensors[id].producer.value); };
    for (OpId op{ops.begin}; op.value < graph.ops.count(); ++op.value) {
        for (const TensorId id : graph.ops[op].inputs) {
            if (op.value >= ops.end && madeInside(id)) outputs.insert(id);
            if (op.value >= ops.end || madeInside(id)) continue;
            const TensorRole role = graph.tensors[id].role;
            if (role == TensorRole::Parameter) weights.insert(id);
            if (role == TensorRole::Input || role == TensorRole::Intermediate) inputs.insert(id);
        }
    }
    for (const TensorId id : ops.size() == 1 ? graph.ops[OpId{ops.begin}].outputs : graph.outputs)
        if (madeInside(id)) outputs.insert(id);
    sheet.fact("Input", tensorList(step, inputs));
    if (weights.size() <= 2) sheet.fact("Weights", tensorList(step, weights));
    sheet.fact("Output", tensorList(step, outputs));
}

void addCosts(InspectorSheet& sheet, const Result& result, Range ops) {
    const Model& model = *result.model;
    const Cost& whole = model.costs.calls[Graph::root];
    double forward = 0, backward = 0, flops = 0;
    Bytes saved = 0, parameters = 0;
    for (OpId op{ops.begin}; op.value < ops.end; ++op.value) {
        const Cost& cost = model.costs.ops[op];
        forward += cost.forwardSeconds;
        backward += cost.backwardSeconds;
        flops += cost.matrixFlops;
        saved += cost.savedBytes;
        parameters += cost.parameterBytes;
    }
    const auto shareOf = [](double part, double all) {
        return part > 0 && part < all ? "&nbsp; " + quiet(escaped(percentText(part / all)) + " of all") : QString();
    };
    sheet.fact("Saved", bytesText(saved) + " for backward" + shareOf(1.0 * saved, 1.0 * whole.savedBytes));
    if (const double share = result.recomputedShare(model.kernelsOf(ops)); share > 0)
        sheet.fact("Plan", "recomputes " + (share > 0.999 ? "it" : escaped(percentText(share)) + " of that"));
    sheet.fact("Forward", secondsText(forward) + shareOf(forward, whole.forwardSeconds));
    if (backward > 0) sheet.fact("Backward", secondsText(backward) + shareOf(backward, whole.backwardSeconds));
    if (flops > 0) sheet.fact("Matrix work", literal(formatFlops(flops)));
    if (parameters > 0) sheet.fact("Parameters", bytesText(parameters));
}

void addHeading(InspectorSheet& sheet, const QString& title, const QString& first, std::size_t count) {
    sheet.block("<span style='font-weight:600'>" + title + "</span>" +
                    (count > mostListed ? "&nbsp; " + quiet(QString("%1 of %2").arg(first).arg(count)) : ""),
                10);
}

/// The generated kernels that the part has a share in, slowest first, each with a link to where it begins.
void addFusedKernels(InspectorSheet& sheet, const Step& step, Range ops) {
    if (!step.compilation) return;
    std::vector<int> firsts;
    const auto isInside = [&](int kernel) { return ops.contains(step.kernels[kernel].op.value); };
    for (const std::vector<int>& members : step.compilation->fusions)
        if (std::ranges::any_of(members, isInside)) firsts.push_back(members.front());
    if (firsts.empty()) return;
    std::ranges::stable_sort(firsts, std::greater<>(), [&](int kernel) { return launchSeconds(step, kernel); });
    addHeading(sheet, "Generated kernels", "slowest", firsts.size());
    for (const int first : firsts | std::views::take(mostListed)) {
        sheet.block(linkTo("op", step.kernels[first].op.value, literal(launchName(step, first))) + "&nbsp; " +
                        secondsText(launchSeconds(step, first)).replace(' ', "&nbsp;") + "&nbsp; " +
                        quiet(literal(nameOf(step.kernels[first].phase))),
                    5);
    }
}

/// The last copy of each activation that the part makes: those that backward needs, largest first, or else any.
void addTensors(InspectorSheet& sheet, const Result& result, Range ops) {
    const Step& step = result.model->step;
    const auto& lifetimes = result.evaluation.schedule.lifetimes;
    const Range kernels = result.model->kernelsOf(ops);
    std::vector<const Lifetime*> made;
    for (const Lifetime& life : lifetimes)
        if (life.storage && life.bytes > 0 && kernels.contains(step.storages[life.storage].creator))
            made.push_back(&life);
    const auto forBackward = [&](const Lifetime* life) { return result.evaluation.outlastsForward(*life); };
    const bool held = std::ranges::any_of(made, forBackward);
    if (held) std::erase_if(made, std::not_fn(forBackward));
    std::ranges::stable_sort(made, std::greater<>(), &Lifetime::bytes);
    if (made.empty()) return;
    addHeading(sheet, held ? "Tensors that backward needs" : "Tensors made", "largest", made.size());
    made.resize(std::min(made.size(), mostListed));
    for (const Lifetime* life : made)
        sheet.block(
            linkTo("life", life - lifetimes.data(), literal(result.model->names.shorten(step.label(life->storage)))) +
                "&nbsp; " + bytesText(life->bytes).replace(' ', "&nbsp;") + "<br>" + quiet(reasonList(result, *life)),
            5);
}

}  // namespace

QString pageOfPart(const Result& result, const Part& part) {
    const Model& model = *result.model;
    const Graph& graph = *model.step.graph;
    const Range ops = part ? part.ops : Range{0, graph.ops.count()};
    const Outline::Node& node = model.outline.nodes[part ? model.outline.find(part) : model.outline.root];
    // A module of one shown operator is that operator too.
    OpId single = ops.size() == 1 ? OpId{ops.begin} : OpId{};
    const Range kernels = model.kernelsOf(ops);
    if (!single && node.children.empty() && node.part.ops == ops && !kernels.empty())
        single = model.step.kernels[kernels.end - 1].op;

    const bool isModule = part.call && part.call != Graph::root;
    InspectorSheet sheet = isModule ? InspectorSheet(literal(model.names.shorten(graph.calls[part.call].path)),
                                                     literal(graph.calls[part.call].className()))
                           : single ? InspectorSheet(nameOfOp(model, single), literal(graph.ops[single].name))
                           : node.part.ops == ops ? InspectorSheet(literal(node.label), literal(node.detail))
                                                  : InspectorSheet(countText(ops.size(), "operator"),
                                                                   "from " + nameOfOp(model, OpId{ops.begin}));
    addShapes(sheet, model.step, ops);
    addCosts(sheet, result, ops);
    if (single) sheet.fact("Source", sourceOf(graph.ops[single]));
    if (!single && part && !graph.ops[OpId{ops.begin}].source.empty())
        sheet.fact("Starts at", sourceOf(graph.ops[OpId{ops.begin}]));
    addTensors(sheet, result, ops);
    addFusedKernels(sheet, model.step, ops);
    return sheet.finish();
}

QString pageOfTensor(const Result& result, const Lifetime& lifetime) {
    const Step& step = result.model->step;
    const auto& ends = result.evaluation.endSeconds;
    InspectorSheet sheet(literal(result.model->names.shorten(step.label(lifetime.storage))),
                         literal(labelOf(lifetime.category)));
    sheet.fact("Why alive", reasonList(result, lifetime));
    sheet.fact("Size", bytesText(lifetime.bytes));
    const Storage* storage = lifetime.storage ? &step.storages[lifetime.storage] : nullptr;
    if (storage) sheet.fact("Shape", typeOf(storage->shape, storage->dtype));
    const bool atPeak = lifetime.isOnDeviceAt(result.evaluation.peakRun);
    sheet.fact("Alive", (lifetime.first > 0 ? secondsText(ends[lifetime.first - 1]) : "0") + " to " +
                            secondsText(ends[lifetime.last]) + (atPeak ? "&nbsp; " + quiet("includes the peak") : ""));
    if (!lifetime.away.empty())
        sheet.fact("On the host",
                   secondsText(ends[lifetime.away.begin - 1]) + " to " + secondsText(ends[lifetime.away.end - 1]));
    if (const OpId maker = storage && storage->creator >= 0 ? step.kernels[storage->creator].op : OpId{}) {
        sheet.fact("Made by", (step.isForward(storage->creator) ? "" : "the backward pass of ") +
                                  linkTo("op", maker.value, nameOfOp(*result.model, maker)));
        sheet.fact("Source", sourceOf(step.graph->ops[maker]));
    }
    return sheet.finish();
}

}  // namespace tidemark
