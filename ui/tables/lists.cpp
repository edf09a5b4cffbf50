#include "ui/tables/lists.h"

#include <fmt/format.h>

#include <QRegularExpression>
#include <algorithm>
#include <map>

#include "src/document/notes.h"

namespace tidemark {
namespace {

void addModuleLines(Sheet& sheet, const Result& result, NodeId parent, bool shown,
                    const std::function<bool(NodeId)>& isOpen) {
    const Model& model = *result.model;
    for (const NodeId id : model.outline.nodes[parent].children) {
        const Outline::Node& node = model.outline.nodes[id];
        if (!node.part) continue;
        const Cost& cost = node.cost;
        const std::string path = node.part.call ? model.step.graph->calls[node.part.call].path : "";
        sheet.lines.push_back({{node.label, path, 1.0 * node.depth, node.detail, 1.0 * cost.savedBytes,
                                cost.savedBytes > 0 ? result.recomputedShare(model.kernelsOf(node.part.ops)) : 0.0,
                                cost.forwardSeconds, cost.backwardSeconds, 1.0 * cost.parameterBytes},
                               node.part,
                               Category::Saved,
                               node.depth - 1,
                               !shown});
        if (!node.children.empty()) addModuleLines(sheet, result, id, shown && isOpen(id), isOpen);
    }
}

void sortByColumn(Sheet& sheet, int column) {
    std::ranges::stable_sort(sheet.lines, std::greater(),
                             [&](const Sheet::Line& line) { return std::get<double>(line.cells[column]); });
}

/// "layers.0–3, layers.7"
std::string spansOfStages(const Stages& stages, const std::vector<int>& members) {
    std::vector<std::string> spans;
    for (std::size_t first = 0, last = 0; first < members.size(); first = ++last) {
        while (last + 1 < members.size() && members[last + 1] == members[last] + 1) ++last;
        const std::string& label = stages[members[first]].label;
        spans.push_back(first == last ? label : spanLabel(label, stages[members[last]].label));
    }
    return fmt::format("{}", fmt::join(spans, ", "));
}

/// "input_layernorm, mlp.act_fn, mlp: mul"
std::string remadeInStage(const Result& result, const Stage& stage) {
    const Step& step = result.model->step;
    std::vector<std::string> names;
    for (int kernel = stage.kernels.begin; kernel < stage.kernels.end; ++kernel) {
        if (result.repeats[kernel] == 0) continue;
        const ModuleCall& call = step.graph->calls[step.callOf(kernel)];
        const auto at = call.path.find(stage.label + '.');
        std::string name = at == std::string::npos ? "" : call.path.substr(at + stage.label.size() + 1);
        if (name.empty() || !call.children.empty())
            name += fmt::format("{}{}", name.empty() ? "" : ": ", step.kernels[kernel].family);
        if (std::ranges::count(names, name) == 0) names.push_back(std::move(name));
    }
    if (!names.empty() && result.recomputesWhole(stage.kernels)) return "all of it";
    return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace

void shortenPaths(Sheet& sheet, const Model& model) {
    for (std::size_t column = 0; column < sheet.columns.size(); ++column) {
        if (sheet.columns[column].unit != Sheet::Unit::Path) continue;
        for (Sheet::Line& line : sheet.lines) {
            auto& path = std::get<std::string>(line.cells[column]);
            path = model.names.shorten(std::move(path));
        }
    }
}

Sheet modulesSheet(const Result& result, const std::function<bool(NodeId)>& isOpen) {
    using enum Sheet::Unit;
    Sheet sheet{{{"Module"},
                 {"Path", Path, false, true},
                 {"Depth", Count, false, true},
                 {"Type"},
                 {"Saved for backward", Bytes, true},
                 {"Recomputed", Share},
                 {"Forward", Seconds},
                 {"Backward", Seconds},
                 {"Parameters", Bytes}}};
    addModuleLines(sheet, result, result.model->outline.root, true, isOpen);
    return sheet;
}

Sheet aliveSheet(const Result& result, int run) {
    using enum Sheet::Unit;
    Sheet sheet{{{"Tensor", Path}, {"Shape"}, {"Type"}, {"Category"}, {"Size", Bytes, true}}, {}, "Nothing is alive."};
    if (result.evaluation.live.empty()) return sheet;
    const Step& step = result.model->step;
    for (const Lifetime& lifetime : result.evaluation.aliveAt(run)) {
        const Storage* storage = lifetime.storage ? &step.storages[lifetime.storage] : nullptr;
        sheet.lines.push_back(
            {{storage ? step.label(lifetime.storage) : "random state of a checkpoint",
              storage ? formatShape(storage->shape) : "", std::string(storage ? nameOf(storage->dtype) : ""),
              std::string(labelOf(lifetime.category)), 1.0 * lifetime.bytes},
             {},
             lifetime.category});
    }
    return sheet;
}

Sheet groupedAliveSheet(const Result& result, int run) {
    static const QRegularExpression index(R"((?<=\.)\d+(?=[.:]|$))");
    constexpr int size = 4, count = 5, total = 6;
    Sheet sheet = aliveSheet(result, run);
    sheet.columns[size] = {"Each", Sheet::Unit::Bytes};
    sheet.columns.insert(sheet.columns.end(), {{"Count", Sheet::Unit::Count}, {"Total", Sheet::Unit::Bytes, true}});
    std::map<std::vector<Sheet::Cell>, std::size_t> groups;
    for (Sheet::Line& line : std::exchange(sheet.lines, {})) {
        std::vector<Sheet::Cell> role = line.cells;
        role[0] = QString::fromStdString(std::get<std::string>(role[0])).replace(index, "*").toStdString();
        const auto [group, isNew] = groups.try_emplace(role, sheet.lines.size());
        if (isNew) sheet.lines.emplace_back(line).cells.resize(total + 1, 0.0);
        std::vector<Sheet::Cell>& cells = sheet.lines[group->second].cells;
        if (cells[0] != line.cells[0]) cells[0] = role[0];
        std::get<double>(cells[count]) += 1;
        std::get<double>(cells[total]) += std::get<double>(role[size]);
    }
    sortByColumn(sheet, total);
    shortenPaths(sheet, *result.model);
    return sheet;
}

Sheet recomputedSheet(const Result& result) {
    using enum Sheet::Unit;
    const Model& model = *result.model;
    std::map<std::pair<int, std::string>, std::vector<int>> alike;
    for (int stage = 0; stage < std::ssize(model.stages); ++stage)
        if (std::string remade = remadeInStage(result, model.stages[stage]); !remade.empty())
            alike[{model.stages[stage].kind, std::move(remade)}].push_back(stage);

    Sheet sheet{{{"Where"}, {"Runs again"}, {"Activations remade", Bytes, true}, {"Costs", Seconds}}};
    for (const auto& [treatment, members] : alike) {
        double bytes = 0, seconds = 0;
        for (const int stage : members) {
            double saved = 0, handedOn = 0;
            for (int kernel = model.stages[stage].kernels.begin; kernel < model.stages[stage].kernels.end; ++kernel) {
                if (result.repeats[kernel] == 0) continue;
                const Kernel& repeated = model.step.kernels[kernel];
                saved += model.costs.savedByKernel[kernel];
                if (!repeated.outputs.empty()) handedOn = model.step.storages[repeated.outputs.front()].bytes;
                seconds += result.repeats[kernel] * repeated.seconds * model.step.setup.accumulate;
            }
            // One that saves nothing runs again so that its output need not be held as the next one's checkpoint.
            bytes += saved > 0 ? saved : handedOn;
        }
        if (bytes == 0 && seconds == 0) continue;
        sheet.lines.push_back(
            {{spansOfStages(model.stages, members), treatment.second, bytes, seconds}, {}, Category::Recomputed});
    }
    sortByColumn(sheet, 2);
    return sheet;
}

Sheet notesSheet(const std::vector<Note>& notes) {
    Sheet sheet{{{"Place"}, {"Note"}}};
    for (const Note& note : notes) sheet.lines.push_back({{placeOf(note), note.text}});
    return sheet;
}

}  // namespace tidemark
