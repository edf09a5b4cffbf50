#include "src/io/onnx/reader.h"

#include <algorithm>
#include <array>
#include <map>
#include <protozero/exception.hpp>

#include "analysis/graph/order.h"
#include "analysis/ops/onnx/operand.h"
#include "analysis/support/error.h"
#include "src/io/onnx/declarations.h"
#include "src/io/onnx/modules.h"
#include "src/io/onnx/names.h"
#include "src/io/onnx/weights.h"

namespace tidemark::onnx {
namespace {

constexpr int deepestBody = 64;
constexpr int mostNodes = 1'000'000;
constexpr std::size_t mostInlinedBytes = std::size_t{256} << 20;

class OnnxReader {
public:
    OnnxReader(const ModelMessage& model, const std::stop_token& stop) : model_(model), stop_(stop) {
        for (const std::string_view bytes : model.functions) {
            FunctionMessage function = parseFunction(bytes);
            functions_[{function.domain, function.name, function.overload}] = std::move(function);
        }
    }

    Graph read(const GraphMessage& message) {
        graph_.infersShapes = true;
        weights_.readSignature(message.metadata);
        Names names{root_};
        const std::size_t nodes = std::min<std::size_t>(message.nodes.size(), mostNodes);
        const std::size_t tensors = nodes + std::min<std::size_t>(message.initializers.size(), mostNodes);
        graph_.ops.reserve(nodes);
        opNames_.reserve(nodes);
        graph_.tensors.reserve(tensors);
        names.tensors.reserve(tensors);
        addInitializers(message, names);
        for (const std::string_view bytes : message.inputs) {
            // Before version 4 of the format, every weight had to be listed as an input too.
            const ValueMessage value = parseValue(bytes);
            if (names.find(value.name) == nullptr) names.tensors[value.name] = {&root_, declarations_.addInput(value)};
        }
        readContents(message, names);
        weights_.assignRoles();
        modules_.buildCalls(graph_);
        weights_.nameByModule();
        if (model_.producer == "pytorch") markFoldedBatchNorms(graph_);
        noteWhatDiffersFromTraining(graph_, model_.producer == "pytorch");
        return std::move(graph_);
    }

private:
    /// Constants all live in the model's graph, so that a loop does not make them anew.
    Reference addConstant(TensorMessage message, const Names& names, bool isInitializer) {
        message.tensor.name = names.prefix + std::string(message.name);
        const TensorId id = graph_.tensors.add(std::move(message.tensor));
        weights_.noteStored(id, isInitializer);
        return {&root_, id};
    }

    void addInitializers(const GraphMessage& message, Names& names) {
        const auto add = [&](const TensorMessage& stored) {
            names.tensors[stored.name] = addConstant(stored, names, true);
        };
        for (const std::string_view bytes : message.initializers) add(parseTensor(bytes));
        for (const std::string_view bytes : message.sparseInitializers) add(parseSparseTensor(bytes));
    }

    void readContents(const GraphMessage& message, Names& names) {
        readNodes(message.nodes, names);
        const auto describe = [&](const ValueMessage& value) {
            const auto own = names.tensors.find(value.name);
            if (own == names.tensors.end()) return;
            if (own->second.tensor().role == TensorRole::Intermediate)
                declarations_.describe(own->second.tensor(), value);
            if (own->second.tensor().role == TensorRole::Constant) weights_.noteOrigin(own->second.id, value.metadata);
        };
        for (const std::string_view bytes : message.values) describe(parseValue(bytes));
        for (const std::string_view bytes : message.outputs) {
            const ValueMessage value = parseValue(bytes);
            const Reference* output = names.find(value.name);
            if (output == nullptr || !output->id) refuse("nothing makes the output '{:.200}'", value.name);
            names.level.graph.outputs.push_back(reach(names.level, *output));
            describe(value);
        }
        orderOperators(names.level.graph);
    }

    static Attributes attributesOf(const NodeMessage& node, const Names& names) {
        Attributes attributes;
        for (const std::string_view bytes : node.attributes) {
            AttributeMessage attribute = parseAttribute(bytes);
            const std::string_view name = attribute.name;
            if (attribute.reference.empty()) {
                attributes[name] = std::move(attribute);
            } else if (names.attributes != nullptr && names.attributes->contains(attribute.reference)) {
                attributes[name] = names.attributes->at(attribute.reference);
            }
        }
        return attributes;
    }

    static TensorId addResult(Names& names, std::string_view name) {
        return names.level.graph.tensors.add({.name = names.prefix + std::string(name), .described = false});
    }

    static bool isConstant(const NodeMessage& node) { return node.type == "Constant" && node.domain.empty(); }

    /// Every result gets its tensor before any is read, since not all exporters list nodes in order.
    void readNodes(const Views& list, Names& names) {
        if (names.depth > deepestBody) refuse("subgraphs and functions are nested more than {} deep", deepestBody);
        if ((nodes_ += std::ssize(list)) > mostNodes) refuse("the graph has more than {} nodes", mostNodes);
        for (const std::string_view bytes : list) {
            const NodeMessage node = parseNode(bytes);
            for (const std::string_view output : node.outputs) {
                if (output.empty()) continue;
                const auto [entry, fresh] = names.tensors.try_emplace(output);
                if (isConstant(node)) {
                    TensorMessage constant = constantOf(attributesOf(node, names));
                    constant.name = output;
                    const Reference stored = addConstant(std::move(constant), names, false);
                    fresh ? void(entry.value() = stored) : addIdentity(names, stored, entry->second);
                } else if (fresh) {
                    entry.value() = {&names.level, addResult(names, output)};
                }
            }
        }
        for (const std::string_view bytes : list) {
            throwIfStopped(stop_);
            const NodeMessage node = parseNode(bytes);
            if (isConstant(node) || node.outputs.empty()) continue;
            const auto function = functions_.find({node.domain, node.type, node.overload});
            function == functions_.end() ? addNode(node, names) : inlineCall(node, function->second, names);
        }
    }

    std::string uniqueName(const Names& names, std::string_view wanted) {
        std::string name = names.prefix + std::string(wanted);
        while (!opNames_.insert(name).second) name += fmt::format("#{}", opNames_.size());
        return name;
    }

    static std::string_view nameOf(const NodeMessage& node) {
        return node.name.empty() ? node.outputs.back() : node.name;
    }

    static Reference inputOf(const NodeMessage& node, std::string_view name, const Names& names) {
        const Reference* input = names.find(name);
        if (input == nullptr && !name.empty())
            refuse("operator '{:.200}' reads '{:.200}', which nothing makes", nameOf(node), name);
        return name.empty() ? Reference() : *input;
    }

    static TensorId ownTensor(const Names& names, Reference result) {
        if (!result.id || result.owner != &names.level)
            refuse("a node's output has the name of an input or a constant");
        return result.id;
    }

    void addIdentity(Names& names, Reference from, Reference to) {
        const TensorId output = ownTensor(names, to);
        names.level.graph.ops.add({.name = uniqueName(names, "Identity"),
                                   .type = "Identity",
                                   .inputs = {reach(names.level, from)},
                                   .outputs = {output},
                                   .call = names.scope});
    }

    void addNode(const NodeMessage& node, Names& names) {
        Op op{.name = uniqueName(names, nameOf(node)),
              .type = node.domain.empty() ? std::string(node.type) : fmt::format("{}::{}", node.domain, node.type),
              .call = &names.level == &root_ ? modules_.scopeOf(node, names.scope) : CallId()};
        std::vector<TensorId> positions;
        for (const std::string_view name : node.inputs) {
            const Reference input = inputOf(node, name, names);
            if (input.owner == &root_) weights_.noteUse(input.id, node, static_cast<int>(positions.size()));
            if (positions.emplace_back(reach(names.level, input))) op.inputs.push_back(positions.back());
        }
        for (const std::string_view name : node.outputs) {
            op.outputs.push_back(name.empty() ? addResult(names, fmt::format("{}:{}", nameOf(node), op.outputs.size()))
                                              : ownTensor(names, names.tensors.at(name)));
        }
        for (auto& [name, attribute] : attributesOf(node, names)) {
            if (name != "inputs") addAttribute(op, name, std::move(attribute), names);
        }
        std::ranges::sort(op.arguments, {}, &Argument::name);
        if (op.type == "DFT") op.arguments.push_back({"opset", Size{model_.opset}});
        if (positions != op.inputs) op.arguments.push_back({"inputs", std::move(positions)});
        names.level.graph.ops.add(std::move(op));
    }

    void addAttribute(Op& op, std::string_view name, AttributeMessage attribute, Names& names) {
        if (attribute.tensor) {
            TensorMessage stored = parseTensor(*attribute.tensor);
            attribute.value = std::move(stored.tensor.values);
            op.arguments.push_back({std::string(name) + "_type", Size{stored.type}});
        } else if (attribute.graph) {
            const auto body = std::make_shared<Graph>(Graph{.name = std::string(name)});
            Level level{*body, &names.level};
            Names inner{level, &names,         names.attributes, fmt::format("{:.100}/{}/", op.name, name),
                        {},    names.depth + 1};
            const GraphMessage message = parseGraph(*attribute.graph);
            addInitializers(message, inner);
            for (const std::string_view bytes : message.inputs) {
                const std::string_view input = parseValue(bytes).name;
                if (inner.tensors.contains(input)) continue;
                body->inputs.push_back(body->tensors.add({.name = std::string(input), .role = TensorRole::Input}));
                inner.tensors[input] = {&level, body->inputs.back()};
            }
            readContents(message, inner);
            op.inputs.insert(op.inputs.end(), level.captures.begin(), level.captures.end());
            op.bodies.push_back(body);
            attribute.value = std::move(level.captures);
        }
        op.arguments.push_back({std::string(name), std::move(attribute.value)});
    }

    void inlineCall(const NodeMessage& node, const FunctionMessage& function, Names& names) {
        for (const Views* list : {&function.nodes, &function.inputs, &function.defaults}) {
            for (const std::string_view bytes : *list) inlinedBytes_ += bytes.size() + 1;
        }
        if (inlinedBytes_ > mostInlinedBytes)
            refuse("its functions expand to more than {} MiB", mostInlinedBytes >> 20);
        Attributes attributes = attributesOf(node, names);
        for (const std::string_view bytes : function.defaults) {
            const AttributeMessage fallback = parseAttribute(bytes);
            attributes.try_emplace(fallback.name, fallback);
        }
        Names inner{names.level,
                    nullptr,
                    &attributes,
                    fmt::format("{:.100}{:.100}/", names.prefix, nameOf(node)),
                    modules_.scopeOfCall(node, names.scope),
                    names.depth + 1};
        for (std::size_t i = 0; i < function.inputs.size(); ++i)
            inner.tensors[function.inputs[i]] = inputOf(node, i < node.inputs.size() ? node.inputs[i] : "", names);
        for (std::size_t i = 0; i < std::min(node.outputs.size(), function.outputs.size()); ++i) {
            if (node.outputs[i].empty()) continue;
            const Reference result = names.tensors.at(node.outputs[i]);
            const auto [entry, fresh] = inner.tensors.try_emplace(function.outputs[i], result);
            if (!fresh && entry->second.id) addIdentity(inner, entry->second, result);
        }
        readNodes(function.nodes, inner);
    }

    const ModelMessage& model_;
    const std::stop_token& stop_;
    Graph graph_;
    Level root_{graph_};
    Declarations declarations_{graph_};
    Weights weights_{graph_, model_.producer == "pytorch"};
    Modules modules_{graph_};
    std::map<std::array<std::string_view, 3>, FunctionMessage> functions_;
    NameSet opNames_;
    std::int64_t nodes_ = 0;
    std::size_t inlinedBytes_ = 0;
};

}  // namespace
}  // namespace tidemark::onnx

namespace tidemark {

Graph readOnnx(std::string_view bytes, const std::stop_token& stop) {
    try {
        const onnx::ModelMessage model = onnx::parseModel(bytes);
        if (!model.graph) refuse("this ONNX file holds no graph");
        return onnx::OnnxReader(model, stop).read(onnx::parseGraph(*model.graph));
    } catch (const protozero::end_of_buffer_exception&) {
        refuse(
            "the ONNX file is truncated: a field runs past its {} bytes; if it was downloaded or copied, fetch it "
            "again",
            bytes.size());
    } catch (const protozero::exception& error) {
        refuse("the file is damaged or is not ONNX ({}); if it was downloaded or copied, fetch it again", error.what());
    }
}

}  // namespace tidemark
