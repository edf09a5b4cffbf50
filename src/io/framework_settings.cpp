// The names are those of torchtitan 0.2.2 (config/job_config.py), Megatron Core 0.19 (training/arguments.py and the
// configuration classes that it makes flags of) and DeepSpeed 0.19 (runtime/constants.py, runtime/zero/config.py).
#include "src/io/framework_settings.h"

#include <fmt/format.h>

#include "analysis/layouts/frameworks.h"
#include "analysis/layouts/search.h"
#include "analysis/step/framework.h"
#include "src/io/json.h"

namespace tidemark {
namespace {

class SettingsAuthor {
public:
    SettingsAuthor(Recipe framework, const Simulation& planned)
        : framework_(framework),
          name_(choiceOf(framework).label),
          planned_(planned),
          setup_(planned.step().setup),
          layout_(layoutOf(planned.step())) {}

    FrameworkSettings write() {
        if (setup_.mode != Mode::Train) refuse("{} settings are for training, not for inference", name_);
        if (const std::string why = whyNotLayOut(framework_, setup_); !why.empty()) throw InputError(why);
        if (setup_.frozenWeights != FrozenWeights::AsTrained && framework_ != Recipe::DeepSpeed)
            lacks("quantised weights");
        if (setup_.updateTime == UpdateTime::InBackward) lacks("an update in backward");
        if (const std::string why = planned_.whyNotFit(); !why.empty()) notes_.push_back(why);
        if (setup_.recipe != framework_) {
            notes_.push_back(fmt::format("The figures are not those of {}, whose habits differ: use --recipe {}.",
                                         name_, choiceOf(framework_).name));
        }
        if (setup_.segments == Segments::Expandable)
            notes_.emplace_back("Run with PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.");
        if (!setup_.freeze.empty() || setup_.lossChunks > 0 ||
            (!setup_.fusedKernels.empty() && setup_.recipe != Recipe::Megatron))
            notes_.emplace_back("Frozen parameters, fused kernels and a chunked loss are left to the model's code.");
        if (framework_ == Recipe::DeepSpeed) return {jsonText(deepSpeed(), 2) + '\n', ".json", notes_};
        const bool titan = framework_ == Recipe::Torchtitan;
        const std::string body = titan ? torchtitan() : megatron();
        return {heading() + body, titan ? ".toml" : ".sh", notes_};
    }

private:
    [[noreturn]] void lacks(std::string_view what) const { refuse("{} has no setting for {}", name_, what); }

    /// No name from a file goes into it.
    std::string heading() const {
        return fmt::format("# By Tidemark, for {} on {} devices: {}; {}.\n# Predicted: {} a step, and {} of {}.\n",
                           name_, layout_.ranks, layout_.degrees(), layout_.details(),
                           formatSeconds(planned_.evaluation.stepSeconds), formatBytes(planned_.demand()),
                           formatBytes(planned_.limit()));
    }

    LayerRule rule() const {
        if (const std::optional<LayerRule> found = ruleFor(framework_, planned_)) return *found;
        refuse("{} cannot be told this plan. It takes none, all-layers{}", name_,
               framework_ == Recipe::Megatron ? " or first-N-layers" : ", every-N-layers or selective");
    }

    /// Of the model as it was exported.
    DType weightType() const {
        for (const Tensor& tensor : planned_.step().graph->tensors)
            if (tensor.role == TensorRole::Parameter && isFloating(tensor.dtype)) return tensor.dtype;
        return DType::Float32;
    }

    bool isAllOf(DType type) const { return setup_.precision == Precision::AsExported && weightType() == type; }
    bool isPureBf16() const { return setup_.precision == Precision::Bf16 || isAllOf(DType::BFloat16); }
    bool usesAdam() const {
        return setup_.optimizer == Optimizer::AdamW || setup_.optimizer == Optimizer::AdamWFused ||
               setup_.optimizer == Optimizer::AdamWForLoop;
    }

    /// torchtitan's names for the modules of each stage.
    std::string torchtitanStages() const {
        const auto stages = layersByStage(planned_.step());
        std::string text = "module_fqns_per_model_part = [\n";
        int layer = 0;
        for (const std::vector<CallId>& stage : stages) {
            std::vector<std::string> names;
            if (&stage == &stages.front()) names.emplace_back("tok_embeddings");
            for (std::size_t count = 0; count < stage.size(); ++count)
                names.push_back(fmt::format("layers.{}", layer++));
            if (&stage == &stages.back()) names.insert(names.end(), {"norm", "output"});
            text += fmt::format("    [\"{}\"],\n", fmt::join(names, "\", \""));
        }
        return text + "]\n";
    }

    std::string torchtitanTraining() const {
        const bool mixed = setup_.precision == Precision::Bf16Master ||
                           (setup_.precision == Precision::AutocastBf16 && setup_.sharding != Sharding::Zero3);
        if (!mixed && !isPureBf16() && !isAllOf(DType::Float32)) lacks("this precision; its own is bf16-master");
        const bool offloads = setup_.offload.contains(Offload::Weights);
        if (offloads ? setup_.sharding != Sharding::Zero3 : updatesOnHost(setup_))
            lacks("this offload: it moves the weights too, under FSDP");
        std::string text =
            fmt::format("\n[training]\nlocal_batch_size = {}\nglobal_batch_size = {}\n",
                        layout_.microBatch * (layout_.pipeline > 1 ? layout_.microBatches : 1), layout_.globalBatch());
        if (const std::int64_t length = sequenceOf(planned_.step()); length > 0) {
            if (const int divisor = 2 * layout_.tensor * layout_.context; length % divisor != 0)
                refuse("torchtitan needs a sequence that is a multiple of {} here, not {}", divisor, length);
            text += fmt::format("seq_len = {}\n", length);
        }
        return text + fmt::format("dtype = \"{}\"\nmixed_precision_param = \"{}\"\nenable_cpu_offload = {}\n",
                                  isPureBf16() ? "bfloat16" : "float32", mixed || isPureBf16() ? "bfloat16" : "float32",
                                  offloads);
    }

    std::string torchtitanParallelism() const {
        const int replicas = setup_.sharding == Sharding::Ddp ? layout_.data() : layout_.replicas;
        if (layout_.data() % replicas != 0) lacks("replicas within a context-parallel group");
        std::string text = fmt::format(
            "\n[parallelism]\ndata_parallel_replicate_degree = {}\ndata_parallel_shard_degree = {}\n"
            "tensor_parallel_degree = {}\ncontext_parallel_degree = {}\npipeline_parallel_degree = {}\n"
            "expert_parallel_degree = {}\n",
            replicas, layout_.data() / replicas, layout_.tensor, layout_.context, layout_.pipeline, layout_.expert);
        if (layout_.tensor > 1)
            text += fmt::format("disable_loss_parallel = {}\n", setup_.tensorSplit == TensorSplit::Sequence);
        if (layout_.expert > 1) text += fmt::format("expert_tensor_parallel_degree = {}\n", layout_.tensor);
        if (layout_.context > 1) text += "context_parallel_rotate_method = \"alltoall\"\n";
        if (layout_.pipeline == 1) return text;
        const bool gpipe = setup_.pipelineSchedule == PipelineSchedule::GPipe;
        const char* single = gpipe ? "GPipe" : "1F1B";
        return text +
               fmt::format("pipeline_parallel_schedule = \"{}\"\npipeline_parallel_microbatch_size = {}\n",
                           layout_.stagesPerRank > 1 ? "Interleaved1F1B" : single, layout_.microBatch) +
               torchtitanStages();
    }

    std::string torchtitan() const {
        using enum LayerRule::Kind;
        if (!usesAdam()) lacks("this optimizer");
        if (setup_.compile == Compile::Model) lacks("compiling the whole model: it compiles each layer");
        const LayerRule found = rule();
        std::string checkpoints = found.kind == None ? "mode = \"none\"\n" : "mode = \"full\"\n";
        if (found.kind == Every || found.kind == Selective)
            checkpoints = fmt::format("mode = \"selective\"\nselective_ac_option = \"{}\"\n",
                                      found.kind == Every ? std::to_string(found.count) : "op");
        // PyTorch's checkpoint, which the figures assume, stops once it has all that backward needs.
        if (found.kind != None) checkpoints += "early_stop = true\n";
        const char* unfused = setup_.optimizer == Optimizer::AdamW ? "foreach" : "for-loop";
        return "# Merge these into the job's .toml file.\n" + torchtitanTraining() + torchtitanParallelism() +
               fmt::format(
                   "\n[activation_checkpoint]\n{}\n[compile]\nenable = {}\ncomponents = [\"model\"]\n\n[optimizer]\n"
                   "name = \"AdamW\"\nimplementation = \"{}\"\n",
                   checkpoints, setup_.compile == Compile::Layers,
                   setup_.optimizer == Optimizer::AdamWFused ? "fused" : unfused);
    }

    void addMegatronDegrees(std::vector<std::string>& flags) const {
        flags.push_back(fmt::format("--tensor-model-parallel-size {}", layout_.tensor));
        if (layout_.tensor > 1 && setup_.tensorSplit == TensorSplit::SequenceAndLoss)
            flags.emplace_back("--sequence-parallel");
        flags.push_back(fmt::format("--context-parallel-size {}", layout_.context));
        if (layout_.context > 1)
            flags.push_back(
                fmt::format("--cp-comm-type {}", setup_.contextExchange == ContextExchange::Ring ? "p2p" : "a2a"));
        if (layout_.expert > 1) flags.push_back(fmt::format("--expert-model-parallel-size {}", layout_.expert));
        flags.push_back(fmt::format("--pipeline-model-parallel-size {}", layout_.pipeline));
        if (layout_.pipeline == 1) return;
        std::vector<std::size_t> counts;
        for (const std::vector<CallId>& stage : layersByStage(planned_.step())) counts.push_back(stage.size());
        if (std::ranges::min(counts) != std::ranges::max(counts)) {
            flags.push_back(fmt::format("--pipeline-model-parallel-layout 'Et*{},L'", fmt::join(counts, "|t*")));
        } else if (layout_.stagesPerRank > 1) {
            flags.push_back(fmt::format("--num-layers-per-virtual-pipeline-stage {}", counts.front()));
        }
    }

    std::string megatron() {
        if (setup_.precision != Precision::Bf16Master && !isAllOf(DType::Float32))
            lacks("this precision: it keeps float32 master weights, as bf16-master does");
        if (!usesAdam() && setup_.optimizer != Optimizer::SgdMomentum) lacks("this optimizer");
        if (setup_.compile != Compile::None) lacks("torch.compile");
        if (setup_.offload.contains(Offload::Weights)) lacks("weights on the host");
        std::vector<std::string> flags{fmt::format("--micro-batch-size {}", layout_.microBatch),
                                       fmt::format("--global-batch-size {}", layout_.globalBatch())};
        if (const std::int64_t length = sequenceOf(planned_.step()); length > 0)
            flags.push_back(fmt::format("--seq-length {}", length));
        addMegatronDegrees(flags);
        if (setup_.sharding == Sharding::Zero1) flags.emplace_back("--use-distributed-optimizer");
        if (layout_.replicas > 1)
            flags.push_back(fmt::format("--num-distributed-optimizer-instances {}", layout_.replicas));
        if (setup_.precision == Precision::Bf16Master) flags.emplace_back("--bf16");
        flags.emplace_back(usesAdam() ? "--optimizer adam" : "--optimizer sgd");
        if (setup_.fusedKernels.contains(FusedKernel::CrossEntropy)) {
            flags.emplace_back("--cross-entropy-loss-fusion");
            notes_.emplace_back(
                "The figures assume Transformer Engine's fused loss, which Megatron Core 0.19 refuses. Its own holds "
                "the logits in float32, so leave room on the last stage.");
        }
        if (layout_.expert > 1)
            flags.emplace_back("--moe-token-dispatcher-type alltoall --moe-grouped-gemm --moe-permute-fusion");
        if (updatesOnHost(setup_)) flags.emplace_back("--optimizer-cpu-offload --use-precision-aware-optimizer");
        if (const LayerRule found = rule(); found.kind != LayerRule::Kind::None) {
            const bool all = found.kind == LayerRule::Kind::All;
            flags.push_back(fmt::format("--recompute-granularity full --recompute-method {} --recompute-num-layers {}",
                                        all ? "uniform" : "block", all ? 1 : found.count));
        }
        return fmt::format(
            "# Source this in bash, and add \"${{LAYOUT_ARGS[@]}}\" to pretrain_gpt.py's arguments.\n"
            "{}LAYOUT_ARGS=(\n    {}\n)\n",
            layout_.tensor * layout_.context > 1 ? "export CUDA_DEVICE_MAX_CONNECTIONS=1\n" : "",
            fmt::join(flags, "\n    "));
    }

    OrderedJson deepSpeed() {
        const bool bf16 =
            setup_.precision == Precision::Bf16Master || (isPureBf16() && setup_.sharder == Sharder::DeepSpeed);
        if (!bf16 && !isAllOf(DType::Float32))
            lacks("this precision: it keeps float32 master weights, as bf16-master does");
        const int stage = std::max(0, static_cast<int>(setup_.sharding) - static_cast<int>(Sharding::Ddp));
        OrderedJson zero{{"stage", stage}};
        const OrderedJson host{{"device", "cpu"}, {"pin_memory", true}};
        if (updatesOnHost(setup_) && stage == 0) lacks("offload without ZeRO");
        if (updatesOnHost(setup_)) zero["offload_optimizer"] = host;
        if (setup_.offload.contains(Offload::Weights) && stage != 3) lacks("weights on the host below ZeRO 3");
        if (setup_.offload.contains(Offload::Weights)) zero["offload_param"] = host;
        OrderedJson json{{"train_batch_size", layout_.globalBatch()},
                         {"train_micro_batch_size_per_gpu", layout_.microBatch},
                         {"gradient_accumulation_steps", layout_.microBatches},
                         {"bf16", {{"enabled", bf16}}},
                         {"zero_optimization", zero}};
        if (layout_.tensor > 1) json["tensor_parallel"] = {{"autotp_size", layout_.tensor}};
        if (!planned_.plan.empty() || setup_.compile != Compile::None)
            notes_.emplace_back(
                "DeepSpeed's file cannot hold checkpoints or torch.compile: apply the plan in the model's code.");
        return json;
    }

    Recipe framework_;
    std::string_view name_;
    const Simulation& planned_;
    const Setup& setup_;
    ParallelLayout layout_;
    std::vector<std::string> notes_;
};

}  // namespace

FrameworkSettings settingsFor(Recipe framework, const Simulation& planned) {
    return SettingsAuthor(framework, planned).write();
}

}  // namespace tidemark
