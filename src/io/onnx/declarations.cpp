#include "src/io/onnx/declarations.h"

#include "analysis/ops/onnx/operand.h"
#include "analysis/support/error.h"

namespace tidemark::onnx {

TensorId Declarations::addInput(const ValueMessage& value) {
    if (value.type == 0)
        refuse("input '{:.200}' is not a tensor; export the model with tensors as its inputs", value.name);
    if (!value.shape)
        refuse("input '{:.200}' has no declared rank; export the model with its inputs' shapes", value.name);
    Tensor input{.name = std::string(value.name), .role = TensorRole::Input, .dtype = dtypeOfCode(value.type)};
    for (const ValueMessage::Dimension& dim : *value.shape) {
        if (dim.size >= 0) {
            input.shape.push_back({dim.size});
            continue;
        }
        const bool named = !dim.symbol.empty() && dim.symbol != "?" && dim.symbol != "None" && dim.symbol != "-1";
        const std::string name = named ? std::string(dim.symbol) : fmt::format("{}.{}", value.name, input.shape.size());
        Size& size = symbols_[name];
        if (!size.formula) {
            size.formula = std::make_shared<SizeExpression>(SizeExpression{
                .kind = SizeExpression::Kind::Symbol, .symbol = static_cast<int>(graph_.symbols.size())});
            graph_.symbols.push_back({.name = name, .label = name});
        }
        input.shape.push_back(size);
    }
    return graph_.inputs.emplace_back(graph_.tensors.add(std::move(input)));
}

void Declarations::describe(Tensor& tensor, const ValueMessage& value) const {
    if (value.type == 0 || !value.shape) return;
    std::vector<Size> shape;
    for (const ValueMessage::Dimension& dim : *value.shape) {
        const auto symbol = dim.size < 0 ? symbols_.find(std::string(dim.symbol)) : symbols_.end();
        if (dim.size < 0 && symbol == symbols_.end()) return;
        shape.push_back(dim.size < 0 ? symbol->second : Size{dim.size});
    }
    tensor.dtype = dtypeOfCode(value.type);
    tensor.shape = std::move(shape);
    tensor.described = true;
}

TensorMessage constantOf(const Attributes& attributes) {
    if (attributes.size() != 1) refuse("a Constant node has {} values instead of one", attributes.size());
    const AttributeMessage& attribute = attributes.begin()->second;
    if (attribute.tensor) return parseTensor(*attribute.tensor);
    if (attribute.sparseTensor) return parseSparseTensor(*attribute.sparseTensor);
    Tensor tensor{.role = TensorRole::Constant, .dtype = DType::Int64};
    if (const auto* size = std::get_if<Size>(&attribute.value)) {
        tensor.values = {static_cast<double>(size->exported)};
    } else if (const auto* number = std::get_if<double>(&attribute.value)) {
        tensor.values = {*number};
        tensor.dtype = DType::Float32;
    } else if (const auto* sizes = std::get_if<std::vector<Size>>(&attribute.value)) {
        for (const Size& each : *sizes) tensor.values.push_back(static_cast<double>(each.exported));
        tensor.shape = {{std::ssize(*sizes)}};
    } else if (const auto* numbers = std::get_if<Numbers>(&attribute.value)) {
        tensor.values = *numbers;
        tensor.dtype = DType::Float32;
        tensor.shape = {{std::ssize(*numbers)}};
    }
    if (std::ssize(tensor.values) > mostFolded) tensor.values.clear();
    return {.tensor = std::move(tensor)};
}

}  // namespace tidemark::onnx
