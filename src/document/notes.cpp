#include "src/document/notes.h"

#include <fmt/core.h>

namespace tidemark {
namespace {

CallRef referenceTo(const Graph& graph, CallId call) {
    return {graph.calls[call].path, graph.calls[call].ordinal};
}

CallId callNamed(const Graph& graph, const CallRef& ref) {
    for (const CallId id : graph.calls.ids())
        if (graph.calls[id].path == ref.module && graph.calls[id].ordinal == ref.call.value_or(0)) return id;
    return {};
}

OpRef referenceTo(const Graph& graph, OpId id) {
    const Op& op = graph.ops[id];
    OpRef ref{referenceTo(graph, op.call), op.type};
    for (OpId earlier{graph.calls[op.call].ops.begin}; earlier < id; ++earlier.value)
        ref.index += graph.ops[earlier].call == op.call && graph.ops[earlier].type == op.type;
    return ref;
}

OpId opNamed(const Graph& graph, const OpRef& ref) {
    const CallId call = callNamed(graph, ref.in);
    if (!call) return {};
    int index = 0;
    for (OpId id{graph.calls[call].ops.begin}; id.value < graph.calls[call].ops.end; ++id.value)
        if (graph.ops[id].call == call && graph.ops[id].type == ref.type && index++ == ref.index) return id;
    return {};
}

std::string wordsFor(const OpRef& ref) {
    return ref.in.module.empty() ? ref.type : ref.in.module + ": " + ref.type;
}

}  // namespace

Note noteOn(const Model& model, const Part& part, std::string text) {
    const Graph& graph = *model.step.graph;
    Note note{std::move(text)};
    if (part.call) {
        note.module = referenceTo(graph, part.call);
    } else if (part) {
        note.first = referenceTo(graph, OpId{part.ops.begin});
        note.last = referenceTo(graph, OpId{part.ops.end - 1});
    }
    return note;
}

Note noteAt(const Model& model, const Run& instant, std::string text) {
    const auto& kernels = model.step.kernels;
    const Kernel& kernel = kernels[instant.kernel];
    InstantRef ref{.phase = kernel.phase, .kernel = std::string(kernel.name), .repeat = instant.repeat};
    if (kernel.op) ref.op = referenceTo(*model.step.graph, kernel.op);
    for (int i = 0; i < instant.kernel; ++i)
        ref.index += kernels[i].op == kernel.op && kernels[i].phase == kernel.phase && kernels[i].name == kernel.name;
    return {.text = std::move(text), .instant = ref};
}

Part partOf(const Model& model, const Note& note) {
    const Graph& graph = *model.step.graph;
    if (note.module) {
        const CallId call = callNamed(graph, *note.module);
        return call ? Part{graph.calls[call].ops, call} : Part{};
    }
    if (!note.first || !note.last) return {};
    const OpId first = opNamed(graph, *note.first), last = opNamed(graph, *note.last);
    return first && first <= last ? Part{{first.value, last.value + 1}} : Part{};
}

std::optional<Run> instantOf(const Model& model, const Note& note) {
    if (!note.instant) return {};
    const InstantRef& ref = *note.instant;
    const OpId op = ref.op ? opNamed(*model.step.graph, *ref.op) : OpId{};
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

std::string placeOf(const Note& note) {
    if (note.module) return note.module->module.empty() ? "the model" : note.module->module;
    if (note.first && note.last)
        return note.first == note.last ? wordsFor(*note.first) : wordsFor(*note.first) + " to " + wordsFor(*note.last);
    if (!note.instant) return {};
    const InstantRef& ref = *note.instant;
    const char* phase = ref.repeat                     ? "recomputation"
                        : ref.phase == Phase::Forward  ? "forward"
                        : ref.phase == Phase::Backward ? "backward"
                                                       : "update";
    return ref.op ? fmt::format("{} of {}", phase, wordsFor(*ref.op)) : fmt::format("{}: {}", phase, ref.kernel);
}

}  // namespace tidemark
