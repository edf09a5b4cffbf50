#include "tests/support/onnx_writer.h"

#include <protozero/pbf_writer.hpp>

namespace tidemark::test {
namespace {

/// Protocol buffers concatenate, so a message is the sum of its fields.
std::string nested(int number, const std::string& content) {
    std::string bytes;
    protozero::pbf_writer(bytes).add_string(number, content);
    return bytes;
}

std::string varint(int number, std::int64_t value) {
    std::string bytes;
    protozero::pbf_writer(bytes).add_int64(number, value);
    return bytes;
}

template <class Item, class Field>
std::string repeated(Field field, int number, const std::vector<Item>& items) {
    std::string bytes;
    for (const Item& item : items) bytes += field(number, item);
    return bytes;
}

std::string valueInfo(const std::string& name, const Shape& shape, int type) {
    std::string dims;
    for (const std::int64_t size : shape) dims += nested(1, size < 0 ? "" : varint(1, size));
    return nested(1, name) + nested(2, nested(1, varint(1, type) + nested(2, dims)));
}

std::string initializer(const std::string& name, const Shape& shape, int type, const std::string& data) {
    return nested(5, repeated(varint, 1, shape) + varint(2, type) + nested(8, name) + data);
}

}  // namespace

OnnxWriter& OnnxWriter::input(const std::string& name, const Shape& shape, int type) {
    graph_ += nested(11, valueInfo(name, shape, type));
    return *this;
}

OnnxWriter& OnnxWriter::output(const std::string& name) {
    graph_ += nested(12, nested(1, name));
    return *this;
}

OnnxWriter& OnnxWriter::declare(const std::string& name, const Shape& shape) {
    graph_ += nested(13, valueInfo(name, shape, float32));
    return *this;
}

OnnxWriter& OnnxWriter::weight(const std::string& name, const Shape& shape, int type) {
    graph_ += initializer(name, shape, type, "");
    return *this;
}

OnnxWriter& OnnxWriter::integers(const std::string& name, const Shape& values) {
    graph_ += initializer(name, {std::ssize(values)}, int64, repeated(varint, 7, values));
    return *this;
}

OnnxWriter& OnnxWriter::scalar(const std::string& name, std::int64_t value) {
    graph_ += initializer(name, {}, int64, varint(7, value));
    return *this;
}

OnnxWriter& OnnxWriter::floats(const std::string& name, const std::vector<float>& values) {
    const std::string raw(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
    graph_ += initializer(name, {std::ssize(values)}, float32, nested(9, raw));
    return *this;
}

OnnxWriter& OnnxWriter::node(const std::string& type, const Names& inputs, const Names& outputs,
                             const std::vector<Attribute>& attributes) {
    const std::size_t mark = type.find("::");
    std::string bytes = repeated(nested, 1, inputs) + repeated(nested, 2, outputs);
    bytes += mark == std::string::npos ? nested(4, type)
                                       : nested(4, type.substr(mark + 2)) + nested(7, type.substr(0, mark));
    for (const auto& [name, value] : attributes) {
        std::string field = nested(1, name);
        if (const auto* number = std::get_if<int>(&value)) field += varint(3, *number);
        if (const auto* list = std::get_if<Shape>(&value)) field += repeated(varint, 8, *list);
        if (const auto* text = std::get_if<std::string>(&value))
            field += text->starts_with('@') ? nested(21, text->substr(1)) : nested(4, *text);
        if (const auto* body = std::get_if<const OnnxWriter*>(&value)) field += nested(6, (*body)->graph_);
        bytes += nested(5, field);
    }
    graph_ += nested(1, nodes_.emplace_back(bytes));
    return *this;
}

OnnxWriter& OnnxWriter::function(const std::string& name, const Names& inputs, const Names& outputs,
                                 const OnnxWriter& body) {
    functions_ += nested(25, nested(1, name) + repeated(nested, 4, inputs) + repeated(nested, 5, outputs) +
                                 repeated(nested, 7, body.nodes_) + nested(10, "example"));
    return *this;
}

std::string OnnxWriter::model() const {
    return varint(1, 10) + nested(7, graph_) + nested(8, varint(2, 21)) + functions_;
}

}  // namespace tidemark::test
