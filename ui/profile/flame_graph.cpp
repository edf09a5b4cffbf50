#include "ui/profile/flame_graph.h"

#include <map>

#include "ui/theme/words.h"

namespace tidemark {
namespace {

class FlameGraph {
public:
    explicit FlameGraph(const Profile& profile) : graph_(profile.graph()), loads_(profile.bottlenecks) {
        double x = addContents({Graph::root}, 0, 0);
        x = add({"(loss)", loads_.loss}, x, 0);
        x = add({loads_.nameOfWaits(), loads_.communication}, x, 0);
        add({"(update)", loads_.update}, x, 0);
        chart.width = loads_.total.seconds;
        chart.legend = boundLegend(loads_.total);
        const auto boxes = std::make_shared<const std::vector<Box>>(std::move(boxes_));
        chart.label = [boxes](int item) { return literal((*boxes)[item].label); };
        chart.aside = [boxes](int item) { return secondsText((*boxes)[item].load.seconds); };
        chart.explain = [boxes](int item) {
            const Box& box = (*boxes)[item];
            return explainLoad(box.label, box.load)
                   << (box.count > 1 ? QString("%1 alike, together").arg(box.count) : "");
        };
    }

    Blocks chart;

private:
    struct Box {
        std::string label;
        Load load;
        Part part;  ///< All of them if they follow each other, and otherwise the first.
        int count = 0;
        std::vector<CallId> calls;
    };

    double add(const Box& box, double x, double depth) {
        if (box.load.seconds <= 0) return x;
        chart.blocks.push_back(
            {x, x + box.load.seconds, depth, depth + 1, box.load.bound(), box.part, static_cast<int>(boxes_.size())});
        chart.top = std::max(chart.top, depth + 1);
        boxes_.push_back(box);
        return x + box.load.seconds;
    }

    /// "layers." for "layers.3". A name that only ends in a digit, such as "fc1", is no place in a list.
    static std::string withoutPlace(const std::string& name) {
        const std::size_t stem = name.find_last_not_of("0123456789") + 1;
        return stem == 0 || name[stem - 1] == '.' ? name.substr(0, stem) : name;
    }

    /// What these calls run, merged, in the order in which each first appears.
    std::vector<Box> contentsOf(const std::vector<CallId>& parents) const {
        std::vector<Box> boxes;
        std::map<std::pair<std::string, std::string_view>, std::size_t> byKind;
        const auto merge = [&](std::string name, std::string_view type, const Load& load, Part part) -> Box& {
            const auto [known, isNew] = byKind.try_emplace({withoutPlace(name), type}, boxes.size());
            if (isNew) boxes.push_back({std::move(name), {}, part});
            Box& box = boxes[known->second];
            if (box.part.ops.end == part.ops.begin && !isNew) box.part = {{box.part.ops.begin, part.ops.end}};
            box.load.add(load);
            ++box.count;
            return box;
        };
        for (const CallId parent : parents) {
            OpId op{graph_.calls[parent].ops.begin};
            const auto addOpsUntil = [&](int end) {
                for (; op.value < end; ++op.value) merge(graph_.ops[op].type, "()", loads_.ops[op], partOf(op));
            };
            for (const CallId child : graph_.calls[parent].children) {
                const ModuleCall& inner = graph_.calls[child];
                addOpsUntil(inner.ops.begin);
                merge(nameWithin(parent, child), inner.type, loads_.calls[child], {inner.ops, child})
                    .calls.push_back(child);
                op.value = std::max(op.value, inner.ops.end);
            }
            addOpsUntil(graph_.calls[parent].ops.end);
        }
        return boxes;
    }

    std::string nameWithin(CallId parent, CallId child) const {
        const std::string &outer = graph_.calls[parent].path, &path = graph_.calls[child].path;
        return path.starts_with(outer + '.') ? path.substr(outer.size() + 1) : shortPath(path);
    }

    double addContents(const std::vector<CallId>& parents, double x, int depth) {
        for (Box& box : contentsOf(parents)) {
            if (!box.calls.empty()) {
                addContents(box.calls, x, depth + 1);
                const CallId last = box.calls.back();
                box.label = spanLabel(box.label, nameWithin(graph_.calls[last].parent, last));
            }
            x = add(box, x, depth);
        }
        return x;
    }

    const Graph& graph_;
    const Bottlenecks& loads_;
    std::vector<Box> boxes_;
};

}  // namespace

Blocks flameGraphOf(const Profile& profile) {
    return FlameGraph(profile).chart;
}

}  // namespace tidemark
