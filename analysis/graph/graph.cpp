#include "analysis/graph/graph.h"

namespace tidemark {

std::string_view ModuleCall::className() const {
    return std::string_view(type).substr(type.rfind('.') + 1);
}

std::int64_t Graph::parameterElements() const {
    std::uint64_t total = 0;  // Unsigned, since nothing has checked these sizes yet.
    for (const Tensor& tensor : tensors) {
        if (tensor.role != TensorRole::Parameter) continue;
        std::uint64_t elements = 1;
        for (const Size& size : tensor.shape) elements *= size.exported;
        total += elements;
    }
    return static_cast<std::int64_t>(total);
}

}  // namespace tidemark
