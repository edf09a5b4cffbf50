#include "src/document/notes.h"

namespace tidemark {

Note noteOn(const Model& model, const Part& part, std::string text) {
    const Places places(*model.step.graph);
    Note note{std::move(text)};
    if (part.call) {
        note.module = places.name(part.call);
    } else if (part) {
        note.first = places.name(OpId{part.ops.begin});
        note.last = places.name(OpId{part.ops.end - 1});
    }
    return note;
}

Note noteAt(const Model& model, const Run& instant, std::string text) {
    const auto& kernels = model.step.kernels;
    const Kernel& kernel = kernels[instant.kernel];
    InstantRef ref{.phase = kernel.phase, .kernel = std::string(kernel.name), .repeat = instant.repeat};
    if (kernel.op) ref.op = Places(*model.step.graph).name(kernel.op);
    for (int i = 0; i < instant.kernel; ++i)
        ref.index +=
            kernels[i].op == kernel.op && kernels[i].phase == kernel.phase && kernels[i].name == kernel.name ? 1 : 0;
    return {.text = std::move(text), .instant = ref};
}

Part partOf(const Model& model, const Note& note) {
    const Graph& graph = *model.step.graph;
    if (!note.module && (!note.first || !note.last)) return {};
    const Places places(graph);
    if (note.module) {
        const CallId call = places.find(*note.module);
        return call ? Part{graph.calls[call].ops, call} : Part{};
    }
    const OpId first = places.find(*note.first), last = places.find(*note.last);
    return first && first <= last ? Part{{first.value, last.value + 1}} : Part{};
}

std::optional<Run> instantOf(const Model& model, const Note& note) {
    if (!note.instant) return {};
    const InstantRef& ref = *note.instant;
    const OpId op = ref.op ? Places(*model.step.graph).find(*ref.op) : OpId{};
    if (ref.op && !op) return {};
    // Another setup may run other kernels for the operator. Its first one then stands in.
    std::optional<Run> nearest;
    for (int i = 0, index = 0; i < std::ssize(model.step.kernels); ++i) {
        const Kernel& kernel = model.step.kernels[i];
        if (kernel.op != op || kernel.phase != ref.phase) continue;
        if (kernel.name == ref.kernel && index++ == ref.index) return Run{i, ref.repeat};
        if (!nearest) nearest = Run{i, ref.repeat};
    }
    return nearest;
}

}  // namespace tidemark
