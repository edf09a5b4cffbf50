#include "src/io/pt2/variables.h"

#include <algorithm>

namespace tidemark {
namespace {

constexpr std::string_view nameLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

struct TraceLine {
    std::string_view place, code;
};

std::vector<TraceLine> linesOf(std::string_view trace) {
    std::vector<TraceLine> lines;
    while (!trace.empty()) {
        std::string_view line = trace.substr(0, trace.find('\n'));
        trace.remove_prefix(std::min(line.size() + 1, trace.size()));
        line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
        if (line.starts_with("File \"")) {
            lines.push_back({line});
        } else if (!lines.empty() && lines.back().code.empty()) {
            lines.back().code = line;
        }
    }
    return lines;
}

/// The first name in "a = ...", "a: T = ..." or "a, b = ...".
std::string_view assignedName(std::string_view code) {
    const std::size_t equals = code.find(" = ");
    if (equals == std::string_view::npos || code.substr(0, equals).find_first_of("(.") != std::string_view::npos)
        return {};
    const std::size_t end = code.find_first_not_of(nameLetters);
    return code[end] == '[' ? "" : code.substr(0, end);
}

/// As in "x = layer(x)" or "x = self.layers[i](x)", where each further call is another turn of a loop.
bool callsLoopVariable(std::string_view code) {
    const std::string_view callee = code.substr(0, code.find('('));
    return callee.ends_with(']') || callee.find('.') == std::string_view::npos;
}

}  // namespace

void PythonVariables::release(std::vector<TensorId>& tensors, OpId after) {
    for (const TensorId tensor : tensors) held_.emplace_back(tensor, after);
    tensors.clear();
}

void PythonVariables::endStatement(Frame& frame) {
    release(frame.helperLocals, frame.last);
    if (const std::string_view name = assignedName(frame.code); !name.empty()) {
        std::vector<TensorId>& variable = frame.variables[std::string(name)];
        release(variable, frame.last);
        variable = graph_.ops[frame.last].outputs;
    }
    frame.first = {};
}

void PythonVariables::returnTo(std::size_t depth) {
    for (; frames_.size() > depth; frames_.pop_back()) {
        endStatement(frames_.back());
        for (auto& [name, tensors] : frames_.back().variables) release(tensors, frames_.back().last);
    }
}

void PythonVariables::see(OpId id, std::string_view trace) {
    const Op& op = graph_.ops[id];
    std::vector<CallId> calls;
    for (CallId call = op.call; call; call = graph_.calls[call].parent) calls.push_back(call);
    std::ranges::reverse(calls);
    const std::vector<TraceLine> lines = linesOf(trace);
    if (lines.size() < calls.size()) return;
    returnTo(std::ranges::mismatch(frames_, calls, {}, &Frame::call).in1 - frames_.begin());

    for (std::size_t depth = 0; depth < calls.size(); ++depth) {
        Frame& frame = depth < frames_.size() ? frames_[depth] : frames_.emplace_back(Frame{calls[depth]});
        const CallId child = depth + 1 < calls.size() ? calls[depth + 1] : CallId();
        const bool nextTurn = child && frame.child && child != frame.child && callsLoopVariable(frame.code);
        if (frame.first && (frame.place != lines[depth].place || nextTurn)) endStatement(frame);
        if (!frame.first) {
            frame.place = lines[depth].place;
            frame.code = lines[depth].code;
            frame.first = id;
        }
        // A module that the statement does not name is called by a helper function, whose lines a trace leaves out.
        // What the helper computes and passes to it is taken to be a variable of the helper.
        if (child && child != frame.child && frame.last && !(frame.last < frame.first) && !frame.child) {
            const std::string& path = graph_.calls[child].path;
            if (frame.code.find(path.substr(path.rfind('.') + 1)) == std::string::npos)
                std::ranges::copy(graph_.ops[frame.last].outputs, std::back_inserter(frame.helperLocals));
        }
        frame.last = id;
        frame.child = child;
    }
}

void PythonVariables::apply() {
    returnTo(0);
    for (const auto& [tensor, until] : held_)
        graph_.tensors[tensor].heldUntil = std::max(graph_.tensors[tensor].heldUntil, until);
}

}  // namespace tidemark
