#pragma once

#include <string>
#include <variant>
#include <vector>

#include "analysis/graph/size.h"

namespace tidemark::test {

/// Writes small ONNX graphs, bodies and functions by hand.
class OnnxWriter {
public:
    using Names = std::vector<std::string>;
    /// A string that starts with '@' refers to the calling function's attribute.
    using Attribute = std::pair<std::string, std::variant<int, Shape, std::string, const OnnxWriter*>>;

    static constexpr int float32 = 1, int64 = 7, boolean = 9, int4 = 22;

    OnnxWriter& input(const std::string& name, const Shape& shape, int type = float32);  ///< -1 is an open size.
    OnnxWriter& output(const std::string& name);
    OnnxWriter& declare(const std::string& name, const Shape& shape);
    OnnxWriter& weight(const std::string& name, const Shape& shape, int type = float32);  ///< Without its data.
    OnnxWriter& integers(const std::string& name, const Shape& values);
    OnnxWriter& scalar(const std::string& name, std::int64_t value);
    OnnxWriter& floats(const std::string& name, const std::vector<float>& values);
    /// The type may start with a domain: "example::Dense".
    OnnxWriter& node(const std::string& type, const Names& inputs, const Names& outputs,
                     const std::vector<Attribute>& attributes = {});
    /// In the domain "example".
    OnnxWriter& function(const std::string& name, const Names& inputs, const Names& outputs, const OnnxWriter& body);

    std::string model() const;

private:
    std::string graph_, functions_;
    Names nodes_;
};

}  // namespace tidemark::test
