#include "src/io/snippet.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "analysis/graph/blocks.h"
#include "analysis/step/framework.h"

namespace tidemark {
namespace {

constexpr std::string_view recomputeHelper = R"python(import torch
from torch.utils._pytree import tree_flatten, tree_unflatten
from torch.utils.checkpoint import checkpoint


def state_of(module):
    """What a second run of its Python could find changed. Sums see writes through `.data`."""
    values, sums = [], []
    for part in module.modules():
        fields, _ = tree_flatten({name: value for name, value in vars(part).items() if name != "_buffers"})
        values += [field if isinstance(field, (int, float, str)) else id(field) for field in fields]
        sums += [field.detach().sum(dtype=torch.float32) for field in fields if isinstance(field, torch.Tensor)]
    return values, torch.stack(sums).view(torch.int32).tolist() if sums else []


def recompute(module):
    class Recomputed(type(module)):
        def forward(self, *args, **kwargs):
            forward = super().forward
            if not torch.is_grad_enabled():
                return forward(*args, **kwargs)
            # Flattening makes every tensor an input, and keeps each list as it is now.
            leaves, layout = tree_flatten((args, kwargs))
            tables = [part._buffers for part in self.modules()]
            before = [(t, name, b.clone()) for t in tables for name, b in t.items() if b is not None]
            runs = []

            def run(*leaves):
                # A second run works on copies of the buffers, so that they are updated once.
                copies = before if runs else []
                runs.append(state_of(self))
                hooked = any(p._forward_hooks or p._forward_pre_hooks for p in self.modules() if p is not self)
                if hooked or runs[-1] != runs[0]:
                    raise RuntimeError(f"{type(self).__name__} has hooks or has changed, so it cannot run twice")
                current = [(table, name, table[name]) for table, name, _ in copies]
                for table, name, buffer in copies:
                    table[name] = buffer.clone()
                try:
                    args, kwargs = tree_unflatten(leaves, layout)
                    return forward(*args, **kwargs)
                finally:
                    for table, name, buffer in current:
                        table[name] = buffer

            return checkpoint(run, *leaves, use_reentrant=False)

    Recomputed.__name__ = type(module).__name__
    module.__class__ = Recomputed


)python";

constexpr std::string_view transformersGuard = R"python(
# A key-value cache cannot be filled twice, and the plan takes the place of the model's own checkpointing.
for part in model.modules():
    if hasattr(getattr(part, "config", None), "use_cache"):
        part.config.use_cache = False
    if getattr(part, "gradient_checkpointing", False):
        part.gradient_checkpointing = False
)python";

/// JSON's escapes are all Python's too.
std::string pythonString(const std::string& text) {
    return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

constexpr std::string_view allocatorGuard = R"python(import os

settings = os.environ.get("PYTORCH_CUDA_ALLOC_CONF", os.environ.get("PYTORCH_ALLOC_CONF", ""))
if "expandable_segments:True" not in settings.replace(" ", ""):
    raise RuntimeError("this plan needs PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True")

)python";

bool needsExpandableSegments(const Setup& setup) {
    return setup.device.backend == Backend::Cuda && setup.segments == Segments::Expandable;
}

std::string openingComments(const Simulation& planned) {
    std::string text;
    if (std::string why = planned.whyNotFit(); !why.empty()) {
        // A device file's label could end the comment.
        std::ranges::replace_if(
            why, [](unsigned char letter) { return std::iscntrl(letter) != 0; }, ' ');
        text += fmt::format("# {}\n", why);
    }
    if (needsExpandableSegments(planned.step().setup))
        text += "# Before you start Python:\n#   export PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True\n";
    if (const auto& kernels = planned.step().setup.fusedKernels; !kernels.empty()) {
        text += fmt::format("# The model must run Liger Kernel's {}.\n", fmt::join(namesOf(kernels), ", "));
    }
    return text;
}

std::string compileCalls(const Step& step) {
    if (step.setup.compile != Compile::Layers) return step.compilation ? "model.compile()\n" : "";
    std::string text = "for path in [\n";
    for (const std::string& path : RepeatedLayers(*step.graph).outermostPaths())
        text += fmt::format("    {},\n", pythonString(path));
    return text + "]:\n    model.get_submodule(path).compile()\n";
}

}  // namespace

std::string applySnippet(const Simulation& planned, const std::filesystem::path& planFile) {
    // `apply` cannot repeat a Triton kernel, and would raise.
    if (fusesInLayers(planned.step().setup)) {
        if (std::optional<std::string> plain = plainSnippet(planned)) return *plain;
    }
    return fmt::format("{}import tidemark\n\ntidemark.apply(model, {})\n{}", openingComments(planned),
                       pythonString(planFile.string()), compileCalls(planned.step()));
}

std::string whyNoPlainSnippet(const Step& step, const BoundPlan& plan) {
    if (step.compilation) return "its checks would break the compiled graph";
    const Plan named = namePlan(step, plan);
    const auto isWholeModule = [](const Plan::Region& region) {
        return region.members.size() == 1 && !region.members[0].call && region.keep.empty();
    };
    if (step.setup.lossChunks > 0 || !named.drop.empty() || !named.offload.empty() ||
        !std::ranges::all_of(named.recompute, isWholeModule))
        return "the plan has more than whole modules";
    if (plan.empty()) return "the plan is empty";
    for (const BoundPlan::Region& region : plan.regions) {
        const ModuleCall& call = step.graph->calls[region.members.front()];
        if (!call.pure) return fmt::format("the graph does not show that '{}' is free of state and hooks", call.path);
    }
    return {};
}

std::optional<std::string> plainSnippet(const Simulation& planned) {
    const Step& step = planned.step();
    if (!whyNoPlainSnippet(step, planned.plan).empty()) return std::nullopt;
    const Plan named = namePlan(step, planned.plan);
    std::string text = fmt::format("{}{}{}for path in [\n", openingComments(planned),
                                   needsExpandableSegments(step.setup) ? allocatorGuard : "", recomputeHelper);
    for (const Plan::Region& region : named.recompute)
        text += fmt::format("    {},\n", pythonString(region.members[0].module));
    text += "]:\n    recompute(model.get_submodule(path))\n";
    const auto isTransformers = [](const ModuleCall& call) { return call.type.starts_with("transformers"); };
    if (std::ranges::any_of(step.graph->calls, isTransformers)) text += transformersGuard;
    return text;
}

}  // namespace tidemark
