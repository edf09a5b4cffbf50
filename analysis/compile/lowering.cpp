// From PyTorch's _inductor/decomposition.py and lowering.py, and the lists in _functorch/partitioners.py.
#include "analysis/compile/lowering.h"

#include <algorithm>
#include <unordered_map>

#include "analysis/ops/rule.h"

namespace tidemark {
namespace {

using TraitTable = std::unordered_map<std::string_view, KernelTraits>;

TraitTable makeTraitTable() {
    using enum Lowering;
    constexpr double philoxOperations = 100;  // Ten rounds, and only one of the four numbers is used.
    TraitTable table;
    const auto add = [&](std::initializer_list<std::string_view> names, KernelTraits traits) {
        for (const std::string_view name : names) table[name] = traits;
    };
    add({"arange",
         "zeros",
         "ones",
         "full",
         "empty",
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
         "eye",
         "linspace",
         "nll_loss_backward",
         "mse_loss_backward",
         "smooth_l1_loss_backward",
         "loss_backward",
         "log_sigmoid_forward",
         "log_sigmoid_backward"},
        {Pointwise, true});
    add({"dropout_mask", "rand", "rand_like", "randn", "randn_like", "bernoulli"},
        {.lowering = Pointwise, .operations = philoxOperations});
    add({"clone", "index", "index_select", "gather", "slice_backward", "select_backward", "repeat", "roll", "glu",
         "glu_backward", "pixel_shuffle", "pixel_unshuffle", "upsample_nearest2d", "upsample_bilinear2d"},
        {Rearranging, true});
    add({"embedding", "constant_pad_nd", "flip", "cat", "stack", "avg_pool2d", "avg_pool2d_backward", "slice_scatter",
         "select_scatter"},
        {Rearranging});
    add({"embedding_dense_backward", "max_pool2d_with_indices", "max_pool2d_with_indices_backward", "upsample_backward",
         channelsLastCopy},
        {.lowering = Rearranging, .buffered = true});
    add({"_softmax", "_safe_softmax", "_log_softmax", "_softmax_backward_data", "_log_softmax_backward_data",
         "native_layer_norm", "_fused_rms_norm"},
        {Normalisation, true});
    add({"native_batch_norm", "cudnn_batch_norm", "native_group_norm", "native_batch_norm_backward",
         "cudnn_batch_norm_backward", "native_group_norm_backward", "native_layer_norm_backward",
         "_fused_rms_norm_backward"},
        {.lowering = Normalisation, .cheap = true, .twoPasses = true});
    add({"sum", "mean", "var", "std", "var_mean", "amax", "amin", "max", "min", "prod", "logsumexp", "norm",
         "linalg_vector_norm", "nll_loss_forward", "nll_loss2d_forward", "mse_loss", "smooth_l1_loss", "huber_loss",
         "binary_cross_entropy_with_logits"},
        {.lowering = Reduction, .buffered = true});
    return table;
}

/// A GPU has units for these. Generated CPU code calls a vector library, and takes as long for each element as a matrix
/// product takes for so many operations. `tests/bench/bench_generated.py` measures them.
double cpuOperationsOf(std::string_view kernel) {
    static const std::unordered_map<std::string_view, double> operations = [] {
        std::unordered_map<std::string_view, double> all;
        const auto add = [&](double count, std::initializer_list<std::string_view> names) {
            for (const std::string_view name : names) all[name] = count;
        };
        add(20, {"exp", "sin", "cos", "_log_softmax_backward_data"});
        add(35, {"log", "sigmoid", "silu", "silu_backward", "erf", "gelu", "gelu_backward"});
        add(110, {"tanh"});
        add(150, {"_softmax", "_safe_softmax", "_log_softmax"});
        add(360, {"max_pool2d_with_indices"});
        add(840, {"dropout_mask", "rand", "rand_like", "randn", "randn_like", "bernoulli"});
        return all;
    }();
    const auto found = operations.find(kernel);
    return found == operations.end() ? 1 : found->second;
}

KernelTraits loweredTraits(const Step& step, const Kernel& kernel) {
    static const TraitTable table = makeTraitTable();
    if (kernel.writes || kernel.outputs.empty() || kernel.matrixFlops > 0) return {};
    // A kernel is also opaque if Python holds on to its result, which is nothing to the compiler.
    if (kernel.opaque && step.storages[kernel.outputs.front()].lastForwardUse < 0) return {};
    const auto found = table.find(kernel.name);
    if (found == table.end())
        return kernel.elementwise ? KernelTraits{Lowering::Pointwise, !kernel.random} : KernelTraits();
    KernelTraits traits = found->second;
    // Only Triton's back end reads the parts of a `cat` where they are.
    if (kernel.name == "cat" || kernel.name == "stack") traits.buffered = step.setup.device.backend == Backend::Cpu;
    return traits;
}

}  // namespace

KernelTraits traitsOf(const Step& step, const Kernel& kernel) {
    KernelTraits traits = loweredTraits(step, kernel);
    if (step.setup.device.backend == Backend::Cpu) traits.operations = cpuOperationsOf(kernel.name);
    return traits;
}

}  // namespace tidemark
