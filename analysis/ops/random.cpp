// Dropout and the factories.
#include <algorithm>

#include "analysis/ops/rule.h"

namespace tidemark {
namespace {

/// A mask of zeros and 1/(1-p), the way dropout makes it without a fused kernel.
Value noise(Tracer& t, std::string_view kernel, Layout layout) {
    Value mask = t.launch({.name = kernel, .passes = 0}, {}, std::move(layout));
    return t.overwrite({"div_"}, t.overwrite({.name = "bernoulli_", .blind = true, .random = true}, mask));
}

/// Gives the result, and the mask of booleans that is all it saves.
Values fusedDropout(Tracer& t, Value x) {
    const Node node = t.node({x});
    Values made = t.launchMany({.name = "native_dropout", .random = true, .elementwise = true}, {x},
                               {layoutLike(*x), layoutLike(*x, DType::Bool)});
    node.save(made[1]);
    node.backward(made[0], [&t, mask = made[1]](Value grad) {
        return Values{elementwise(t, "native_dropout_backward", {grad, mask})};
    });
    return made;
}

/// The same as the compiler has it, on every device. The mask can be held while the product is computed again.
Values decomposedDropout(Tracer& t, Value x, bool inPlace) {
    const Node node = t.node({x});
    Value mask =
        t.launch({.name = "dropout_mask", .random = true, .elementwise = true}, {}, layoutLike(*x, DType::Bool));
    node.save(mask);
    Value result = inPlace ? t.overwrite({.name = "dropout_", .elementwise = true}, x, {mask})
                           : elementwise(t, "dropout", {x, mask});
    node.backward(result, [&t, mask](Value grad) {
        return Values{elementwise(t, "native_dropout_backward", {grad, mask})};
    });
    return {result, mask};
}

Shape channelsOf(const Layout& x) {
    Shape channels(x.rank(), 1);
    std::copy_n(x.shape.begin(), std::min(2, x.rank()), channels.begin());
    return channels;
}

Values lowerDropout(Invocation& c) {
    Value x = c.input(0);
    if (!c.training() || c.integer("train", 1) == 0 || c.number("p", 0.5) == 0) return Values(c.op.outputs.size(), x);
    if (c.op.type == "native_dropout")
        return c.t.isCompiled() ? decomposedDropout(c.t, x, false) : fusedDropout(c.t, x);
    if (!c.op.type.starts_with("feature_")) return {dropout(c.t, x, c.inPlace)};
    return {multiply(c.t, x, noise(c.t, "new_empty", contiguousLayout(channelsOf(*x), x->dtype)), c.inPlace)};
}

/// It scales the mask as dropout does, and adds a second tensor made from it.
Values lowerAlphaDropout(Invocation& c) {
    Tracer& t = c.t;
    Value x = c.input(0);
    if (!c.training() || c.integer("train", 1) == 0 || c.number("p", 0.5) == 0) return {x};
    const bool byChannel = c.op.type.starts_with("feature_");
    const Layout layout = contiguousLayout(byChannel ? channelsOf(*x) : x->shape, x->dtype);
    Value mask = t.overwrite({.name = "bernoulli_", .blind = true, .random = true},
                             t.launch({.name = byChannel ? "new_empty" : "empty_like", .passes = 0}, {}, layout));
    Value shift = t.overwrite({"add_"}, t.overwrite({"mul_"}, elementwise(t, "add", {mask})));
    Value result = add(t, multiply(t, x, t.overwrite({"mul_"}, mask), c.inPlace), shift, true);
    t.hold(mask);
    return {result};
}

/// Its kernel fills the slopes that it is given while it makes the result.
Values lowerRandomRelu(Invocation& c) {
    Tracer& t = c.t;
    Value x = c.input(0);
    Value slopes =
        t.launch({.name = "empty_like", .passes = 0, .opaque = true}, {}, contiguousLayout(x->shape, x->dtype));
    const Work work{.name = c.inPlace ? "rrelu_with_noise_" : "rrelu_with_noise", .random = true, .opaque = true};
    const Node node = t.node({x});
    node.save({slopes, c.inPlace ? nullptr : x});
    Value result = c.inPlace ? t.overwrite(work, x, {slopes}) : t.launch(work, {x, slopes}, layoutLike(*slopes));
    node.save(c.inPlace ? result : nullptr);
    return {node.backward(result, [&t, slopes](Value grad) { return Values{elementwise(t, "mul", {grad, slopes})}; })};
}

/// Draws with the probabilities, or the means, that it is given.
Values lowerSampling(Invocation& c) {
    const Work work{.name = c.op.type, .blind = true, .random = true};
    if (c.inPlace) return {c.t.overwrite(work, c.input(0), Values(c.inputs.begin() + 1, c.inputs.end()))};
    return {c.t.launch(work, c.inputs, c.contiguous())};
}

/// Fills a new tensor, or in place an old one, without looking at any input's values.
Values lowerFactory(Invocation& c, bool random) {
    const Work work{.name = c.op.type,
                    .passes = c.op.type.find("empty") == std::string::npos ? 1.0 : 0.0,
                    .blind = true,
                    .random = random};
    if (c.inPlace) return {c.t.overwrite(work, c.input(0))};
    const bool like = c.op.type.ends_with("_like") && !c.has("memory_format");
    return {c.t.launch(work, {}, like ? layoutLike(*c.input(0), c.type()) : c.contiguous())};
}

}  // namespace

Value dropout(Tracer& t, Value x, bool inPlace) {
    if (t.isCompiled()) return decomposedDropout(t, x, inPlace).front();
    if (t.onCuda() && !inPlace) return fusedDropout(t, x).front();
    return multiply(t, x, noise(t, "empty_like", contiguousLayout(x->shape, x->dtype)), inPlace);
}

void addRandomRules(RuleTable& table) {
    table.add({"dropout", "native_dropout", "feature_dropout"}, lowerDropout);
    table.add({"alpha_dropout", "feature_alpha_dropout"}, lowerAlphaDropout);
    table.add({"rrelu"}, lowerRandomRelu);
    table.add({"bernoulli", "multinomial", "normal", "poisson", "randint_like"}, lowerSampling);
    table.add({"arange",
               "linspace",
               "eye",
               "zeros",
               "ones",
               "full",
               "empty",
               "empty_strided",
               "empty_permuted",
               "new_empty_strided",
               "logspace",
               "tril_indices",
               "triu_indices",
               "scalar_tensor",
               "zeros_like",
               "ones_like",
               "full_like",
               "empty_like",
               "new_zeros",
               "new_ones",
               "new_full",
               "new_empty",
               "fill",
               "zero"},
              [](Invocation& c) { return lowerFactory(c, false); });
    table.add({"hann_window", "hamming_window", "blackman_window", "bartlett_window", "fft_fftfreq", "fft_rfftfreq"},
              [](Invocation& c) { return lowerFactory(c, false); });
    table.add({"rand", "randn", "randint", "randperm", "rand_like", "randn_like", "uniform_", "normal_", "exponential_",
               "random_"},
              [](Invocation& c) { return lowerFactory(c, true); });
}

}  // namespace tidemark
