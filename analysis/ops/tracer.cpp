#include "analysis/ops/tracer.h"

#include <algorithm>
#include <stdexcept>

namespace tidemark {
namespace {

/// Operators that are modelled as one kernel, though PyTorch runs others in their place.
bool standsForOthers(std::string_view kernel) {
    return kernel == "isfinite" || kernel == "linalg_norm" || kernel == "frobenius_norm" || kernel == "take_along_dim";
}

bool liesLike(const Layout& a, const Layout& b) {
    if (a.shape != b.shape || byteWidth(a.dtype) != byteWidth(b.dtype)) return false;
    for (int dim = 0; dim < a.rank(); ++dim) {
        if (a.shape[dim] > 1 && a.strides[dim] != b.strides[dim]) return false;
    }
    return true;
}

std::uint8_t overwritableReads(const Step& step, const Kernel& kernel, const Values& reads, const Var& result) {
    std::uint8_t bits = 0;
    for (std::size_t i = 0; i < std::min<std::size_t>(kernel.reads.size(), 8); ++i) {
        const StorageId id = kernel.reads[i];
        const auto agrees = [&](Value read) {
            return read == nullptr || read->storage != id || liesLike(*read, result);
        };
        const bool whole = elementsOf(step.storages[id].shape) == result.elements();
        if (whole && std::ranges::all_of(reads, agrees)) bits |= 1U << i;
    }
    return bits;
}

}  // namespace

Value Tracer::allocate(Layout layout, StorageRole role, int creator) {
    Storage storage;
    storage.bytes = step_.setup.device.allocationBytes(packedBytes(layout.dtype, layout.elements()));
    storage.role = role;
    storage.dtype = layout.dtype;
    storage.shape = layout.shape;
    storage.creator = creator;
    storage.lastUse = creator;
    gradientReferences_.add(0);
    firstVars_.add(&vars_.emplace_back(Var{std::move(layout), step_.storages.add(std::move(storage))}));
    return &vars_.back();
}

Value Tracer::resident(Layout layout, StorageRole role) {
    return allocate(std::move(layout), role, -1);
}

void Tracer::addKernel(const Work& work, const Values& reads, const Values& outputs, Value written) {
    if (recalledFrom_ != nullptr) return;
    Kernel& kernel = step_.kernels.emplace_back();
    kernel.name = work.name;
    kernel.family = familyOf(work.name);
    kernel.phase = phase;
    kernel.op = op;
    kernel.matrixFlops = work.matrixFlops;
    kernel.random = work.random;
    kernel.opaque = work.opaque || standsForOthers(work.name);
    kernel.elementwise = work.elementwise;
    Bytes read = 0;
    Bytes made = 0;
    const auto use = [&](Value value) {
        // Lists of thousands come from the optimizer and have no repeats.
        const bool repeated = kernel.reads.size() < 64 && std::ranges::count(kernel.reads, value->storage) > 0;
        if (!repeated) kernel.reads.push_back(value->storage);
        hold(value);
    };
    if (written != nullptr) {
        use(written);
        kernel.writes = written->storage;
        step_.storages[written->storage].writers.push_back(now() - 1);
        made = written->touchedBytes();
        read = work.blind ? 0 : made;
    }
    for (Value value : reads) {
        if (value == nullptr) continue;
        use(value);
        read += value->touchedBytes();
    }
    for (Value value : outputs) {
        kernel.outputs.push_back(value->storage);
        made += value->touchedBytes();
    }
    if (work.elementwise && !outputs.empty())
        kernel.overwritable = overwritableReads(step_, kernel, reads, *outputs[0]);
    kernel.bytesMoved =
        static_cast<Bytes>(work.passes * static_cast<double>((work.gathers ? std::min(read, made) : read) + made));
    kernel.workspace = work.workspace + (work.copiesOperands ? kernel.bytesMoved : 0);
    kernel.executedShare = work.executedShare;
    kernel.engine = work.engine;
    kernel.access = work.access;
    if (!outputs.empty()) kernel.computed = outputs.front()->dtype;
    if (const Var* result = outputs.empty() ? written : outputs.front(); work.elementwise && result != nullptr) {
        const auto differs = [&](Value x) {
            return x != nullptr && x->rank() > 0 && (x->shape != result->shape || x->strides != result->strides);
        };
        if (std::ranges::any_of(reads, differs)) kernel.access = Access::Strided;
    }
}

Values Tracer::launchMany(const Work& work, const Values& reads, std::vector<Layout> outputs) {
    const StorageRole role = phase == Phase::Forward ? StorageRole::Activation : StorageRole::Temporary;
    Values made;
    for (Layout& layout : outputs) {
        made.push_back(recalledFrom_ != nullptr ? &vars_.emplace_back(Var{std::move(layout), recalledFrom_->storage})
                                                : allocate(std::move(layout), role, now()));
    }
    addKernel(work, reads, made, nullptr);
    return made;
}

Value Tracer::launch(const Work& work, const Values& reads, Layout output) {
    std::vector<Layout> outputs;
    outputs.push_back(std::move(output));
    return launchMany(work, reads, std::move(outputs)).front();
}

bool Tracer::isFunctionalised(const Work& work, const Var& target) const {
    if (!isCompiled() || phase != Phase::Forward || recalledFrom_ != nullptr) return false;
    const Storage& storage = step_.storages[target.storage];
    const bool pointwise = work.elementwise || work.name == "add_" || work.name == "mul_";
    return pointwise && work.name.ends_with('_') && storage.role == StorageRole::Activation &&
           graphAt(step_.kernels[storage.creator].op) == graphAt(op) && target.elements() == elementsOf(storage.shape);
}

/// The compiler gives an in-place operator a result of its own, which all other views of the target then show.
Value Tracer::replace(Work work, Value target, Values reads) {
    const StorageId old = target->storage;
    work.name.remove_suffix(1);
    work.elementwise = true;
    reads.insert(reads.begin(), target);
    std::vector<Value> aliases;
    for (auto var = vars_.rbegin(); var != vars_.rend(); ++var) {
        if (var->storage == old && &*var != target) aliases.push_back(&*var);
        if (&*var == firstVars_[old]) break;
    }
    Value result = launch(work, reads, *target);
    for (Value alias : aliases) alias->storage = result->storage;
    firstVars_[result->storage] = aliases.empty() ? result : aliases.back();
    return result;
}

Value Tracer::overwrite(const Work& work, Value target, const Values& reads) {
    if (isFunctionalised(work, *target)) return replace(work, target, reads);
    addKernel(work, reads, {}, target);
    Value result = detach(target);
    result->base = target->base;
    return result;
}

Value Tracer::untracked(Value of, Shape shape, Shape strides) {
    if (shape.size() != strides.size()) throw std::out_of_range("strides");
    return &vars_.emplace_back(Var{{std::move(shape), std::move(strides), of->dtype}, of->storage});
}

Value Tracer::view(Value of, Shape shape, Shape strides) {
    Value result = untracked(of, std::move(shape), std::move(strides));
    result->base = of->base != nullptr ? of->base : of;
    return result;
}

void Tracer::assume(std::string_view sentence) {
    if (std::ranges::count(step_.assumptions, sentence) == 0) step_.assumptions.emplace_back(sentence);
}

void Tracer::makeOpaque(int first) {
    for (int kernel = first; kernel < now(); ++kernel) step_.kernels[kernel].opaque = true;
}

void Tracer::hold(Value value) {
    if (value == nullptr) return;
    Storage& storage = step_.storages[value->storage];
    hold(value->rowIndices);
    if (phase == Phase::Forward) value->lastHeld = now() - 1;
    // How long an activation outlives the forward pass is up to the plan.
    if (storage.role != StorageRole::Activation || phase == Phase::Forward) storage.lastUse = now() - 1;
}

void Tracer::hold(const Values& values) {
    for (Value value : values) hold(value);
}

}  // namespace tidemark
