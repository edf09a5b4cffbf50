#pragma once

#include "src/io/onnx/names.h"

namespace tidemark::onnx {

/// Turns the types and shapes that a file declares into the graph's inputs, symbols and stated shapes.
class Declarations {
public:
    explicit Declarations(Graph& graph) : graph_(graph) {}

    /// A size that is not a number becomes a symbol, named after the input if the file gives it no name.
    TensorId addInput(const ValueMessage& value);
    /// Takes the declaration if it is complete in terms of the inputs' sizes.
    void describe(Tensor& tensor, const ValueMessage& value) const;

private:
    Graph& graph_;
    std::unordered_map<std::string, Size> symbols_;
};

/// The tensor that a Constant node with these attributes holds.
TensorMessage constantOf(const Attributes& attributes);

}  // namespace tidemark::onnx
