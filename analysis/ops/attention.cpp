// scaled_dot_product_attention: which backend PyTorch picks, and what that one saves.
#include "analysis/ops/rule.h"

namespace tidemark {
namespace {

struct Attention {
    Value query, key, value, mask;
    bool dropsOut = false;
    bool causal = false;
    bool groupsAllowed = false;

    bool grouped() const { return query->rank() >= 3 && key->rank() >= 3 && key->size(-3) != query->size(-3); }
    /// One batch or head of keys serves all, which only a plain matrix product allows.
    bool broadcasts() const {
        return key->size(0) != query->size(0) || (grouped() && key->size(-3) == 1 && !groupsAllowed);
    }
};

struct FusedBackend {
    std::string_view forward;
    std::string_view backward;
    bool followsQuery;          ///< Its results have the strides of their inputs, rather than [batch, length, heads].
    std::int64_t rowAlignment;  ///< Of the log-sum-exp.
};

constexpr FusedBackend cpuFlash{"_scaled_dot_product_flash_attention_for_cpu",
                                "_scaled_dot_product_flash_attention_for_cpu_backward", true, 1};
constexpr FusedBackend cudaFlash{"_scaled_dot_product_flash_attention", "_scaled_dot_product_flash_attention_backward",
                                 true, 1};
constexpr FusedBackend cudaEfficient{"_scaled_dot_product_efficient_attention",
                                     "_scaled_dot_product_efficient_attention_backward", false, 32};

// These two follow aten/src/ATen/native/transformers/cuda/sdp_utils.cpp in PyTorch.
bool flashRuns(int capability, const Attention& a) {
    const std::int64_t width = a.query->size(-1);
    if (capability < ampere || !isHalf(a.query->dtype) || a.mask != nullptr || width > 256) return false;
    // Outside the data-centre chips, shared memory is too small for the backward kernel of wide heads.
    const bool smallSharedMemory = (capability >= 86 && capability <= 89) || capability >= 120;
    const bool trains = needsGrad(a.query) || needsGrad(a.key) || needsGrad(a.value);
    return !(smallSharedMemory && trains && width > 192 && (width <= 224 || a.dropsOut));
}

bool efficientRuns(int capability, const Attention& a) {
    const DType dtype = a.query->dtype;
    if (a.grouped() || dtype == DType::Float64 || (dtype == DType::BFloat16 && capability < ampere)) return false;
    const bool onTensorCores = capability >= (isHalf(dtype) ? volta : ampere);
    return !onTensorCores || a.query->size(-1) * byteWidth(dtype) % 16 == 0;
}

const FusedBackend* chooseBackend(const Tracer& t, const Attention& a) {
    const bool unitStrides = a.query->stride(-1) == 1 && a.key->stride(-1) == 1 && a.value->stride(-1) == 1;
    if (a.query->rank() != 4 || a.key->rank() != 4 || !unitStrides || a.broadcasts()) return nullptr;
    const bool equalHeads = a.query->size(-1) == a.value->size(-1);
    if (!t.onCuda()) return !a.dropsOut && equalHeads && !needsGrad(a.mask) ? &cpuFlash : nullptr;
    if (a.mask != nullptr && a.mask->rank() > 0 && a.mask->stride(-1) != 1) return nullptr;
    const int capability = t.step().setup.device.capability;
    if (equalHeads && flashRuns(capability, a)) return &cudaFlash;
    return efficientRuns(capability, a) ? &cudaEfficient : nullptr;
}

Layout headsInnermost(const Shape& shape, DType dtype) {
    return {shape, {shape[1] * shape[2] * shape[3], shape[3], shape[1] * shape[3], 1}, dtype};
}

/// On a GPU, causal attention still runs the tiles on the diagonal, and a mask slows the half-precision kernels.
double executedShareOf(const Tracer& t, const Attention& a) {
    if (t.onCuda() && a.mask != nullptr && isHalf(a.query->dtype)) return 1.8;
    if (!a.causal) return 1;
    // That was measured at 2,048 tokens, and the diagonal's share falls with the length.
    return 0.5 + (t.onCuda() ? 0.12 * std::min(1.0, 2048 / static_cast<double>(a.key->size(-2))) : 0);
}

Value runFused(Tracer& t, const Attention& a, const FusedBackend& backend, const Shape& shape) {
    const Values inputs{a.query, a.key, a.value, a.mask};
    const Shape rows{a.query->size(0), a.query->size(1),
                     (a.query->size(2) + backend.rowAlignment - 1) / backend.rowAlignment * backend.rowAlignment};
    const double scores = 2.0 * static_cast<double>(a.query->size(0) * a.query->size(1) * a.query->size(2)) *
                          static_cast<double>(a.key->size(2));
    const auto keyWidth = static_cast<double>(a.query->size(3));
    const auto valueWidth = static_cast<double>(a.value->size(3));
    const double share = executedShareOf(t, a);
    const Work forward{.name = backend.forward,
                       .matrixFlops = scores * (keyWidth + valueWidth),
                       .engine = Engine::Attention,
                       .executedShare = share,
                       .random = a.dropsOut};
    // Backward computes the scores again.
    Work backward{backend.backward, scores * (3 * keyWidth + 2 * valueWidth), Engine::Attention, share};
    // It adds up the queries' gradient in float32.
    if (t.onCuda()) backward.workspace = packedBytes(DType::Float32, a.query->elements());

    const Node node = t.node(inputs);
    node.save(inputs);
    const Layout* query = a.query;
    const Layout result =
        backend.followsQuery ? layoutLike(shape, query->dtype, {&query, 1}) : headsInnermost(shape, query->dtype);
    const Values made =
        t.launchMany(forward, inputs, {result, contiguousLayout(rows, promote(query->dtype, DType::Float32))});
    node.save(made);
    return node.backward(made[0], [&t, a, made, backward, &backend](Value grad) {
        std::vector<Layout> layouts;
        for (Value input : {a.query, a.key, a.value}) {
            layouts.push_back(t.onCuda() && backend.followsQuery ? layoutLike(*input)
                                                                 : headsInnermost(input->shape, input->dtype));
        }
        if (needsGrad(a.mask))
            layouts.push_back(contiguousLayout({a.query->size(0), a.query->size(1), a.query->size(2), a.key->size(2)},
                                               a.mask->dtype));
        Values grads =
            t.launchMany(backward, {grad, a.query, a.key, a.value, a.mask, made[0], made[1]}, std::move(layouts));
        for (Value& each : grads) each = t.view(each, each->shape, each->strides);
        return grads;
    });
}

void repeatGroups(Tracer& t, Attention& a) {
    if (!a.grouped()) return;
    for (Value* operand : {&a.key, &a.value})
        *operand =
            repeatInterleave(t, *operand, -3, a.query->size(-3) / std::max<std::int64_t>((*operand)->size(-3), 1));
}

/// While its model is compiled, transformers passes the mask that it would leave out, and with it no grouped heads.
void addCompiledMask(const Invocation& c, Attention& a) {
    Tracer& t = c.t;
    const Setup& setup = t.step().setup;
    const bool ownModel = setup.recipe == Recipe::Torchtitan || setup.recipe == Recipe::Megatron;
    if (!t.isCompiled() || setup.compile != Compile::Model || ownModel || !c.has("masked_when_compiled")) return;
    if (a.mask != nullptr || a.query->rank() != 4) return;
    repeatGroups(t, a);
    if (a.causal && chooseBackend(t, a) == nullptr) return;  // It makes such a mask itself.
    const Layout layout = contiguousLayout({a.query->size(0), 1, a.query->size(2), a.key->size(2)}, a.query->dtype);
    if (t.compiledMask == nullptr || t.compiledMask->shape != layout.shape)
        t.compiledMask = t.launch({.name = "attention_mask", .opaque = true}, {}, layout);
    a.mask = t.compiledMask;
    a.causal = false;
}

/// The fallback, which works in float32 and holds whole score matrices.
Value runUnfused(Tracer& t, Attention a) {
    const DType given = a.query->dtype;
    const DType dtype = promote(given, DType::Float32);
    for (Value* operand : {&a.query, &a.key, &a.value}) *operand = cast(t, *operand, dtype);
    Value query = multiply(t, a.query, nullptr);
    if (a.causal) {
        Value ones = t.launch({"ones"}, {}, contiguousLayout({a.query->size(-2), a.key->size(-2)}, DType::Bool));
        a.mask = elementwise(t, "where", {elementwise(t, "tril", {ones})}, dtype);
    }
    if (!a.broadcasts()) repeatGroups(t, a);
    Value scaledKey = multiply(t, transpose(t, a.key), nullptr);
    Value scores = matmul(t, query, scaledKey);
    t.hold(scaledKey);
    if (a.mask != nullptr) scores = add(t, scores, a.mask, true);
    Value weights = softmax(t, "_safe_softmax", scores, dtype);
    if (a.dropsOut) weights = dropout(t, weights);
    Value returnedWeights = cast(t, weights, given);
    Value result = cast(t, matmul(t, weights, a.value), given);
    t.hold({query, a.query, a.key, a.value, a.mask, weights, returnedWeights, result});
    return result;
}

Values lowerAttention(Invocation& c) {
    Attention a{c.input(0),
                c.input(1),
                c.input(2),
                c.tensor("attn_mask"),
                c.training() && c.number("dropout_p", 0) > 0,
                c.integer("is_causal", 0) != 0,
                c.integer("enable_gqa", 0) != 0};
    addCompiledMask(c, a);
    const FusedBackend* backend = chooseBackend(c.t, a);
    if (a.mask != nullptr && a.mask->dtype == DType::Bool) a.mask = elementwise(c.t, "where", {a.mask}, a.query->dtype);
    if (backend == nullptr) return {runUnfused(c.t, a)};
    if (backend == &cudaEfficient && a.mask != nullptr && a.mask->size(-1) % 8 != 0) {
        Shape aligned = a.mask->shape;
        aligned.back() += 8 - aligned.back() % 8;
        a.mask = narrow(c.t, padded(c.t, a.mask, aligned), a.mask->shape);
    }
    if (backend == &cudaEfficient && needsGrad(a.mask))
        a.mask = expand(c.t, a.mask, {a.query->size(0), a.query->size(1), a.query->size(2), a.key->size(2)});
    Shape shape = a.query->shape;
    shape.back() = a.value->size(-1);
    return {runFused(c.t, a, *backend, shape)};
}

}  // namespace

void addAttentionRules(RuleTable& table) {
    table.add({"scaled_dot_product_attention"}, lowerAttention, Autocast::Lower);
}

}  // namespace tidemark
