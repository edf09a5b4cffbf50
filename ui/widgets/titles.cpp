#include "ui/widgets/titles.h"

#include "ui/theme/words.h"

namespace tidemark {

QString modelTitle(const Document& document) {
    const Model& model = document.model();
    return literal(model.config ? model.config->name : model.file.stem().string());
}

QString setupLine(const Document& document) {
    const Step& step = document.model().step;
    const auto& inputs = step.graph->inputs;
    const auto& config = document.model().config;
    return (config ? literal(describeChoices(*config)) + " · " : "") + literal(describe(step.setup)) +
           (inputs.empty() ? "" : " · input " + literal(formatShape(step.shapes[inputs.front()])));
}

QString exportName(const Document& document, QString subject) {
    // A dot would pass for the suffix, and the name would get none.
    return modelTitle(document).replace('.', '_') + '-' + subject.replace(' ', '-');
}

QString pathOfNode(const Model& model, NodeId id) {
    const Outline::Node& node = model.outline.nodes[id];
    const bool named = node.part.call && node.part.call != Graph::root;
    return literal(named ? model.names.shorten(model.step.graph->calls[node.part.call].path) : node.label);
}

QStringList describeNode(const Model& model, NodeId id) {
    const Outline::Node& node = model.outline.nodes[id];
    QStringList lines{pathOfNode(model, id), literal(node.detail)};
    if (!node.part) return lines;
    if (const Op& last = model.step.graph->ops[OpId{node.part.ops.end - 1}]; !last.outputs.empty())
        lines << "Output " + literal(formatShape(model.step.shapes[last.outputs[0]])) + ", " +
                     literal(nameOf(model.step.dtypes[last.outputs[0]]));
    lines << "Forward " + secondsText(node.cost.forwardSeconds) + ", backward " +
                 secondsText(node.cost.backwardSeconds);
    if (node.cost.matrixFlops > 0) lines.back() += ", " + literal(formatFlops(node.cost.matrixFlops));
    lines << bytesText(node.cost.savedBytes) + " saved for backward, without checkpoints";
    if (node.cost.parameterBytes > 0) lines << "Parameters " + bytesText(node.cost.parameterBytes);
    if (node.stubs > 0) lines << "Also reads " + countText(node.stubs, "widely shared input");
    return lines;
}

}  // namespace tidemark
