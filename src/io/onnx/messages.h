#pragma once

#include <string_view>
#include <vector>

#include "analysis/graph/graph.h"

// The parts of ONNX's protocol buffers that describe a graph. Text and nested messages are views of the file, and
// weights are stepped over. Damage throws InputError or protozero::exception.
namespace tidemark::onnx {

using Views = std::vector<std::string_view>;

struct Metadata {
    std::vector<std::pair<std::string_view, std::string_view>> entries;

    std::string_view operator[](std::string_view key) const;  ///< Empty if absent.
};

struct ModelMessage {
    std::string_view producer;
    std::optional<std::string_view> graph;
    std::int64_t opset = 0;  ///< Of the standard operators.
    Views functions;
};

struct GraphMessage {
    Views nodes, initializers, sparseInitializers, inputs, outputs, values;
    Metadata metadata;
};

struct FunctionMessage {
    std::string_view name, domain, overload;
    Views inputs, outputs, nodes, defaults;
};

struct NodeMessage {
    std::string_view name, type, domain, overload;
    Views inputs, outputs, attributes;
    Metadata metadata;
};

struct AttributeMessage {
    std::string_view name;
    std::string_view reference;  ///< In a function, the caller's attribute that gives the value.
    Argument::Value value;
    std::optional<std::string_view> tensor, sparseTensor, graph;
};

struct ValueMessage {
    struct Dimension {
        std::int64_t size = -1;  ///< Negative if not fixed.
        std::string_view symbol;
    };

    std::string_view name;
    std::int64_t type = 0;  ///< 0 if it is not stated, or not a tensor.
    std::optional<std::vector<Dimension>> shape;
    Metadata metadata;
};

struct TensorMessage {
    std::string_view name;
    Tensor tensor;  ///< A constant, with its values if it is small enough to be a size, an axis or a scale.
    std::int64_t type = 0;
};

ModelMessage parseModel(std::string_view bytes);
GraphMessage parseGraph(std::string_view bytes);
FunctionMessage parseFunction(std::string_view bytes);
NodeMessage parseNode(std::string_view bytes);
AttributeMessage parseAttribute(std::string_view bytes);
ValueMessage parseValue(std::string_view bytes);
TensorMessage parseTensor(std::string_view bytes);
TensorMessage parseSparseTensor(std::string_view bytes);  ///< As the dense tensor that it stands for.

}  // namespace tidemark::onnx
