// Fused attention and rotary embeddings: ONNX's own, and those that ONNX Runtime's optimiser writes.
#include "analysis/ops/onnx/joining.h"

namespace tidemark::onnx {
namespace {

/// Brings [batch, length, heads × width] to [batch, heads, length, width].
Operand byHead(Call& c, const Operand& x, std::int64_t heads) {
    if (x.rank() == 4) return x;
    return c.permuted(c.reshaped(x, {x.size(0), x.size(1), heads, divideDown(x.size(2), heads)}), {0, 2, 1, 3});
}

struct Heads {
    Operand query, key, value;
};

/// Cuts a tensor that holds queries, keys and values side by side.
Heads unpack(Call& c, const Operand& packed, const Shape& widths) {
    Call split{c.translator, c.op, {}, partsOf(packed, packed.axis(2), widths)};
    split.giveAll("split", {packed}, {arg("dim", 2)});
    return {split.out.at(0), split.out.at(1), split.out.at(2)};
}

/// Gives the attention's result, and then the keys and values with the past ones before them.
void attend(Call& c, const Heads& given, std::int64_t queryHeads, std::int64_t keyHeads, const Operand& mask, int past,
            bool causal) {
    const Operand query = byHead(c, given.query, queryHeads);
    Operand key = byHead(c, given.key, keyHeads);
    Operand value = byHead(c, given.value, keyHeads);
    if (c.has(past)) {
        key = concatenate(c, {c.x(past), key}, 2);
        value = concatenate(c, {c.x(past + 1), value}, 2);
    }
    const Shape shape{query.size(0), query.size(1), query.size(2), value.size(3)};
    Operand result = c.emit("scaled_dot_product_attention", {query, key, value, mask}, {shape, query.dtype},
                            {c.named("attn_mask", mask), arg("is_causal", causal && !mask.present ? 1 : 0)});
    if (given.query.rank() == 3)
        result = c.reshaped(c.permuted(result, {0, 2, 1, 3}), {shape[0], shape[2], times(shape[1], shape[3])});
    c.out = {result, key, value};
    c.result({shape[0], shape[1], shape[2], key.size(2)}, query.dtype);
}

void runAttention(Call& c) {
    attend(c, {c.x(0), c.x(1), c.x(2)}, c.integer("q_num_heads", 0), c.integer("kv_num_heads", 0), c.optional(3), 4,
           c.integer("is_causal", 0) != 0);
}

void runMultiHead(Call& c) {
    const std::int64_t heads = c.integer("num_heads", 0);
    attend(c, {c.x(0), c.x(1), c.x(2)}, heads, heads, c.optional(5), 6, c.integer("unidirectional", 0) != 0);
}

void runGroupQuery(Call& c) {
    const std::int64_t heads = c.integer("num_heads", 0);
    const std::int64_t keyHeads = c.integer("kv_num_heads", 0);
    const std::int64_t width = divideDown(c.x().size(2), heads + 2 * keyHeads);
    const Heads given = c.has(1)
                            ? Heads{c.x(0), c.x(1), c.x(2)}
                            : unpack(c, c.x(), {times(heads, width), times(keyHeads, width), times(keyHeads, width)});
    attend(c, given, heads, keyHeads, {.present = false}, 3, true);
}

/// Projects its input first.
void runProjectingAttention(Call& c) {
    const Operand& x = c.x();
    const std::int64_t columns = c.x(1).size(1);
    const Operand packed = c.emit("linear", {x, c.transposed(c.x(1)), c.optional(2)},
                                  {{x.size(0), x.size(1), columns}, x.dtype}, {c.named("bias", c.optional(2))});
    const Shape widths = c.has("qkv_hidden_sizes") ? c.integers("qkv_hidden_sizes") : Shape(3, columns / 3);
    const std::int64_t heads = c.integer("num_heads", 0);
    attend(c, unpack(c, packed, widths), heads, heads, c.optional(5), INT32_MAX, c.integer("unidirectional", 0) != 0);
    if (c.op.outputs.size() < 2) return;
    Operand present = stack(c, {c.out[1], c.out[2]}, 0);
    c.out[1] = c.has(4) ? concatenate(c, {c.x(4), present}, 3) : present;
}

}  // namespace

void addTransformerRules(RuleTable& table) {
    add(table, {"Attention"}, runAttention);
    add(table, {"com.microsoft::MultiHeadAttention"}, runMultiHead);
    add(table, {"com.microsoft::GroupQueryAttention"}, runGroupQuery);
    add(table, {"com.microsoft::Attention"}, runProjectingAttention);
    // A rotation is undone from its tables alone.
    add(table, {"RotaryEmbedding", "com.microsoft::RotaryEmbedding"}, likeInput, [](Call& c) {
        c.give("layer", c.in, {{"kernel", c.op.type}, {"saves", "nothing"}});
    });
}

}  // namespace tidemark::onnx
