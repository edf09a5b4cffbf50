#include "src/io/pt2/nodes.h"

#include <algorithm>

#include "analysis/graph/stated_types.h"

namespace tidemark {
namespace {

/// "torch.ops.aten.relu_.default" is "relu_", and "torch.ops.example.mystery.default" is "example::mystery".
std::string typeOfTarget(std::string_view target) {
    constexpr std::string_view prefix = "torch.ops.";
    if (!target.starts_with(prefix)) return std::string(target);
    target.remove_prefix(prefix.size());
    const std::string_view space = target.substr(0, target.find('.'));
    target.remove_prefix(std::min(space.size() + 1, target.size()));
    const std::string_view name = target.substr(0, target.find('.'));
    return space == "aten" ? std::string(name) : fmt::format("{}::{}", space, name);
}

/// The innermost line of code, without the frames' file names, which hold the author's paths.
std::string lastSourceLine(std::string_view trace) {
    while (!trace.empty()) {
        const std::size_t start = trace.rfind('\n') + 1;
        std::string_view line = trace.substr(start);
        line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
        if (line.starts_with("File \"")) break;
        if (line.find_first_not_of("^~ ") != std::string_view::npos) return std::string(line);
        trace = trace.substr(0, start == 0 ? 0 : start - 1);
    }
    return {};
}

/// The last frame's `File "/some/folder/model.py", line 12, in forward` gives "model.py:12".
std::string lastLocation(std::string_view trace) {
    constexpr std::string_view opening = "File \"", closing = "\", line ";
    const std::size_t end = trace.rfind(closing), start = trace.rfind(opening, end);
    if (end == std::string_view::npos || start == std::string_view::npos || start + opening.size() > end) return {};
    std::string_view file = trace.substr(start + opening.size(), end - start - opening.size());
    file.remove_prefix(file.find_last_of("/\\") + 1);
    const std::string_view line = trace.substr(end + closing.size());
    return std::string(file).append(":").append(line.substr(0, line.find_first_not_of("0123456789")));
}

/// Entries are "key,path,class", joined by ';'. A module's name may hold either mark, and the key repeats it.
std::vector<CallFrame> parseModuleStack(std::string_view text) {
    std::vector<CallFrame> frames;
    for (std::size_t from = 0; !text.empty() && from != std::string_view::npos;) {
        const std::size_t end = text.find(';', from);
        const std::string_view entry = text.substr(0, end);
        const auto commas = std::ranges::count(entry, ',');
        from = end == std::string_view::npos ? end : end + 1;
        if (commas < 2 || commas % 2 != 0) continue;
        std::size_t middle = entry.find(',');
        for (int skipped = 1; skipped < commas / 2; ++skipped) middle = entry.find(',', middle + 1);
        const std::size_t last = entry.rfind(',');
        frames.push_back(
            {entry.substr(0, middle), entry.substr(middle + 1, last - middle - 1), entry.substr(last + 1)});
        text.remove_prefix(std::min(from, text.size()));
        from = 0;
    }
    return frames;
}

/// Capture notes on a node where the float32 that it asks for came from.
void readTypeOrigin(JsonView metadata, const ExportScope& scope, Op& op) {
    const std::string_view custom = metadata.textAt("custom");
    if (custom.find("tidemark") == std::string_view::npos) return;
    JsonParser parser;
    const JsonView notes = parser.parse(custom);
    if (notes.contains("tidemark_float32")) op.arguments.push_back({std::string(typeIsFloat32), Size{1}});
    if (const auto name = notes.find("tidemark_type_of")) {
        const auto source = scope.tensors.find(name->string());
        op.arguments.push_back(
            {std::string(typeFollows), std::vector{source != scope.tensors.end() ? source->second : TensorId()}});
    }
}

}  // namespace

void ExportNodes::append(Op op, JsonView own) {
    const JsonView metadata = controlFlow_.value_or(own);
    const std::string_view trace = metadata.textAt("stack_trace");
    op.source = lastSourceLine(trace);
    op.location = lastLocation(trace);
    std::vector<CallFrame> stack = parseModuleStack(metadata.textAt("nn_module_stack"));
    if (stack.empty() || stack.front().key.starts_with("_empty_nn_module_stack")) {
        calls_.append(std::move(op));
        return;
    }
    for (CallFrame& frame : stack) {
        // Early versions name modules as the tracer saw them: "L['self'].encoder".
        const std::size_t root = frame.path.starts_with("L['") ? frame.path.find(']') : std::string_view::npos;
        if (root != std::string_view::npos) frame.path.remove_prefix(std::min(root + 2, frame.path.size()));
    }
    if (stack.front().path.empty()) graph_.calls[Graph::root].type = stack.front().type;
    std::erase_if(stack, [](const CallFrame& frame) { return frame.path.empty(); });
    variables_.see(calls_.append(std::move(op), stack), trace);
}

void ExportNodes::add(ExportScope& scope, JsonView node, const Op& context) {
    Op op = context;
    op.type = typeOfTarget(node.at("target").text());
    for (const JsonView output : node.at("outputs").items()) {
        std::ranges::copy_if(values_.tensorsIn(scope, output), std::back_inserter(op.outputs),
                             [](TensorId id) { return bool(id); });
    }
    if (addRegion(scope, node, op) || addControlFlow(scope, node, op)) return;
    if (op.outputs.empty()) return;  // Assertions and arithmetic on sizes.
    op.name = graph_.tensors[op.outputs.front()].name;
    for (const JsonView input : node.at("inputs").items()) {
        Argument argument{input.at("name").string(), values_.argument(scope, input.at("arg"))};
        if (const auto* id = std::get_if<TensorId>(&argument.value)) op.inputs.push_back(*id);
        if (const auto* ids = std::get_if<std::vector<TensorId>>(&argument.value)) {
            std::ranges::copy_if(*ids, std::back_inserter(op.inputs), [](TensorId id) { return bool(id); });
        }
        op.arguments.push_back(std::move(argument));
    }
    readTypeOrigin(node.at("metadata"), scope, op);
    append(std::move(op), node.at("metadata"));
}

}  // namespace tidemark
