#include "analysis/ops/onnx/translator.h"

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

#include "analysis/ops/onnx/recomposition.h"
#include "analysis/ops/rule.h"
#include "analysis/step/sizes.h"
#include "analysis/support/text.h"

namespace tidemark::onnx {
namespace {

/// A step is one operator, or this many folded elements.
constexpr std::int64_t elementsPerStep = 64;
constexpr std::int64_t mostSteps = 4'000'000;
constexpr int mostLoweredOps = 1'000'000;

bool isFolded(const Operand& operand) {
    return operand.values != nullptr;
}

}  // namespace

void Translator::run() {
    const Graph& graph = *step_.graph;
    lowered.name = graph.name;
    lowered.assumptions = graph.assumptions;
    lowered.calls = graph.calls;
    lowered.ops.reserve(2 * graph.ops.size());
    lowered.tensors.reserve(2 * graph.tensors.size());
    operands.reserve(graph.tensors.size());
    for (const Tensor& tensor : graph.tensors)
        operands.add(tensor.role == TensorRole::Intermediate ? Operand() : place(tensor));
    std::vector<int> firstLowered;
    for (const OpId id : graph.ops.ids()) {
        current_ = id;
        firstLowered.push_back(lowered.ops.count());
        runOp(graph, graph.ops[id], operands);
    }
    firstLowered.push_back(lowered.ops.count());
    for (ModuleCall& call : lowered.calls) call.ops = {firstLowered[call.ops.begin], firstLowered[call.ops.end]};
    for (const TensorId output : graph.outputs) addOutput(operands[output]);
    checkDimsWereUsed();
    recompose(lowered, sourceOf);
}

Operand Translator::place(const Tensor& tensor) {
    Operand operand{valuesOf(tensor.shape, step_), tensor.dtype};
    operand.name = tensor.name;
    try {
        elementsOf(operand.shape);
    } catch (const InputError& error) {
        refuse("tensor '{}': {}", tensor.name, error.what());
    }
    if (std::ssize(tensor.values) == operand.elements()) {
        operand.values = std::make_shared<const Numbers>(tensor.values);
        if (tensor.role == TensorRole::Constant) return operand;
    }
    operand.tensor = addTensor(tensor.name, operand, tensor.role);
    lowered.tensors.back().path = tensor.path;
    lowered.tensors.back().requiresGrad = tensor.requiresGrad;
    if (tensor.role == TensorRole::Input) lowered.inputs.push_back(operand.tensor);
    return operand;
}

TensorId Translator::addTensor(std::string name, const Operand& like, TensorRole role) {
    const Layout layout = contiguousLayout(like.shape, like.dtype);
    return lowered.tensors.add(
        {std::move(name), {}, role, like.dtype, fixedSizes(like.shape), fixedSizes(layout.strides)});
}

TensorId Translator::tensorOf(const Operand& operand) {
    if (operand.items) throw std::out_of_range("sequence");
    if (operand.tensor) return operand.tensor;
    // Folded constants are tiny, and PyTorch would pass most of them as numbers, so those of one shape share a tensor.
    TensorId& shared = constants_[{operand.dtype, operand.shape}];
    if (!shared) shared = addTensor("constant", operand, TensorRole::Constant);
    return shared;
}

Operands Translator::emit(std::string_view type, const Operands& inputs, Operands results, Arguments arguments) {
    if (lowered.ops.count() >= mostLoweredOps)
        refuse("with its loops unrolled the graph has more than {} operators", mostLoweredOps);
    const Op& source = step_.graph->ops[current_];
    Op op{.name = source.name, .type = std::string(type), .arguments = std::move(arguments), .call = source.call};
    for (const Operand& input : inputs) {
        if (input.present) op.inputs.push_back(tensorOf(input));
    }
    spend(std::ssize(inputs) / elementsPerStep + std::ssize(results));
    for (Operand& result : results) {
        result = {result.shape, result.dtype};
        op.outputs.push_back(result.tensor = addTensor({}, result, TensorRole::Intermediate));
        lowered.tensors.back().producer = OpId{lowered.ops.count()};
    }
    lowered.ops.add(std::move(op));
    sourceOf.add(current_);
    return results;
}

void Translator::addOutput(const Operand& operand) {
    if (operand.tensor) lowered.outputs.push_back(operand.tensor);
    if (!operand.items) return;
    for (const Operand& item : *operand.items) addOutput(item);
}

void Translator::runOp(const Graph& graph, const Op& op, Table<TensorId, Operand>& scope) {
    Call call{*this, op};
    const auto* positions = argumentAs<std::vector<TensorId>>(op, "inputs");
    for (const TensorId id : positions != nullptr ? *positions : op.inputs)
        call.in.push_back(id ? scope[id] : Operand{.present = false});
    scope_ = &scope;
    try {
        const Rule* rule = RuleTable::instance().find(op.type);
        if (rule != nullptr && rule->onnx) {
            infer(graph, *rule->onnx, call);
            if (call.out.size() < op.outputs.size()) throw std::out_of_range("outputs");
            call.out.resize(op.outputs.size());
            if (rule->onnx->lower && !std::ranges::all_of(call.out, isFolded)) rule->onnx->lower(call);
        } else {
            runUnknown(graph, call);
        }
        spend(1 + std::ssize(call.in) / elementsPerStep);
    } catch (const UnboundSizes&) {
        throw;
    } catch (const InputError& error) {
        refuse("operator '{}' ({}): {}", op.name, op.type, error.what());
    } catch (const std::out_of_range&) {
        std::vector<std::string> shapes;
        for (const Operand& input : call.in) shapes.push_back(input.present ? formatShape(input.shape) : "none");
        refuse("operator '{}' ({}) has attributes or inputs that do not fit it; the inputs are {:.300}", op.name,
               op.type, fmt::format("{}", fmt::join(shapes, ", ")));
    }
    for (std::size_t i = 0; i < op.outputs.size(); ++i) {
        Operand& result = scope[op.outputs[i]] = std::move(call.out[i]);
        result.name = graph.tensors[op.outputs[i]].name;
        if (result.values) spend(std::ssize(*result.values) / elementsPerStep);
        if (result.tensor && lowered.tensors[result.tensor].name.empty())
            lowered.tensors[result.tensor].name = result.name;
    }
}

/// Where a shape depends on data, the file's own statement of it serves. Failing that, the user gives the data.
void Translator::infer(const Graph& graph, const OnnxRule& rule, Call& call) {
    for (;;) {
        try {
            return rule.infer(call);
        } catch (const NeedsValues& need) {
            if (rule.lower && takeDeclaredShapes(graph, call)) return;
            const std::int64_t count = need.of.elements();
            if (count > highestRank) refuse("its shape depends on the values of '{}'", need.of.name);
            Numbers given;
            for (int i = 0; i < count; ++i) {
                const std::string name(need.of.name);
                given.push_back(static_cast<double>(ask(count == 1 ? name : fmt::format("{}.{}", name, i))));
            }
            const auto values = std::make_shared<const Numbers>(std::move(given));
            for (Operand& input : call.in) {
                if (input.name == need.of.name && input.shape == need.of.shape) input.values = values;
            }
            call.out.clear();
        }
    }
}

bool Translator::takeDeclaredShapes(const Graph& graph, Call& call) const {
    call.out.clear();
    for (const TensorId id : call.op.outputs) {
        const Tensor& tensor = graph.tensors[id];
        if (!tensor.described) return false;
        call.result(valuesOf(tensor.shape, step_), tensor.dtype);
    }
    return true;
}

void Translator::runUnknown(const Graph& graph, Call& call) {
    const Op& op = call.op;
    if (!takeDeclaredShapes(graph, call)) {
        call.out.clear();
        if (!call.has(0)) refuse("Tidemark has no rule for it, and the file does not state its result's shape");
        while (call.out.size() < op.outputs.size()) likeInput(call);
        assume(fmt::format("The file does not state the shapes that {} gives; its first input's is used.", op.type));
    }
    std::erase_if(call.in, [](const Operand& input) { return input.items != nullptr; });
    call.giveAll(op.type.find("::") == std::string::npos ? "onnx::" + op.type : op.type, call.in);
}

Operands Translator::capturesOf(const Op& op, const Graph& body) const {
    Operands captures;
    if (const auto* ids = argumentAs<std::vector<TensorId>>(op, body.name)) {
        for (const TensorId id : *ids) captures.push_back(scope_->at(id.value));
    }
    return captures;
}

Operands Translator::runBody(const Graph& body, const Operands& inputs) {
    if (inputs.size() != body.inputs.size()) refuse("its {} does not take the inputs that it is given", body.name);
    spend(1 + body.tensors.count() / 4);
    Table<TensorId, Operand> scope(body.tensors.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) scope[body.inputs[i]] = inputs[i];
    const auto* outer = scope_;
    for (const Op& op : body.ops) runOp(body, op, scope);
    scope_ = outer;
    Operands outputs;
    for (const TensorId id : body.outputs) outputs.push_back(scope[id]);
    return outputs;
}

std::int64_t Translator::ask(const std::string& name) {
    for (const auto& [given, value] : step_.setup.dims) {
        if (squeezed(given) != squeezed(name)) continue;
        used_.insert(given);
        return value;
    }
    askForSizes({name}, "the graph's sizes depend on data");
}

void Translator::checkDimsWereUsed() const {
    for (const auto& [name, value] : step_.setup.dims) {
        if (!used_.contains(name)) symbolNamed(*step_.graph, name);
    }
}

void Translator::assume(const std::string& sentence) {
    constexpr std::size_t mostSentences = 20;
    auto& sentences = lowered.assumptions;
    if (sentences.size() < mostSentences && std::ranges::count(sentences, sentence) == 0) sentences.push_back(sentence);
}

void Translator::spend(std::int64_t steps) {
    if ((steps_ += steps) > mostSteps) refuse("with its loops unrolled the graph is too large to analyse");
}

}  // namespace tidemark::onnx
