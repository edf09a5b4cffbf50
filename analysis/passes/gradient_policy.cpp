#include "analysis/passes/gradient_policy.h"

#include <algorithm>

#include "analysis/ops/primitives.h"
#include "analysis/support/error.h"

namespace tidemark {

Value LastingGradients::of(Value parameter) {
    Value& gradient = gradients_[parameter];
    if (gradient == nullptr)
        gradient =
            t_.resident(layoutLike(*parameter, promote(parameter->dtype, DType::Float32)), StorageRole::Gradient);
    return gradient;
}

/// Each micro-batch adds its rows to the list, which is made anew.
Value GradientPolicy::firstSparse(Value gradient) {
    const std::int64_t rows = elementsOf({gradient->size(0), accumulation_.microBatches});
    if (accumulation_.microBatches > 1) {
        const Bytes row = packedBytes(gradient->dtype, gradient->size(1)) + byteWidth(DType::Int64);
        Value earlier =
            t_.resident(contiguousLayout({rows - gradient->size(0), row}, DType::Opaque), StorageRole::Temporary);
        step_.storages[earlier->storage].note = "sparse gradient of earlier micro-batches";
        t_.hold(earlier);
        gradient = launchSparse(t_, "add_", {gradient}, *gradient, rows);
    } else if (!gradient->isContiguous() || step_.storages[gradient->storage].role != StorageRole::Temporary) {
        gradient = launchSparse(t_, "clone", {gradient}, *gradient, rows);
    }
    Storage& indices = step_.storages[gradient->rowIndices->storage];
    if (indices.role == StorageRole::Temporary) {
        indices.role = StorageRole::Gradient;
        indices.note = "rows of a sparse gradient";
    }
    return gradient;
}

Value GradientPolicy::firstDense(Value leaf, Value gradient) {
    if (accumulation_.lasting && step_.storages[leaf->storage].role == StorageRole::Weight) {
        Value sum = accumulation_.lasting->of(leaf);
        // A linear layer has added its own.
        return gradient->storage == sum->storage ? sum : t_.overwrite({"add_"}, sum, {gradient});
    }
    const bool resident = step_.storages[leaf->storage].creator < 0;
    if (lasting_.contains(leaf) || (resident && accumulation_.microBatches > 1 && accumulation_.wholeGradients))
        return t_.overwrite({"add_"}, t_.resident(*leaf, StorageRole::Gradient), {gradient});
    bool sameStrides = true;
    for (int dim = 0; dim < leaf->rank(); ++dim)
        sameStrides &= leaf->shape[dim] == 1 || leaf->strides[dim] == gradient->strides[dim];
    const bool adopted =
        sameStrides && t_.soleOwner(gradient) && step_.storages[gradient->storage].role == StorageRole::Temporary;
    return adopted ? gradient : t_.launch({"clone"}, {gradient}, layoutLike(*leaf));
}

void GradientPolicy::store(Value leaf, Value gradient) {
    Value& stored = stored_[leaf];
    if (stored == nullptr) {
        stored = gradient->rowIndices != nullptr ? firstSparse(gradient) : firstDense(leaf, gradient);
    } else if (stored->rowIndices == nullptr) {
        if (gradient->storage != stored->storage) stored = t_.overwrite({"add_"}, stored, {gradient});
    } else {
        refuse("a sparse gradient cannot be added up over several backward passes");
    }
    leaf->grad = stored;
    if (step_.storages[leaf->storage].creator >= 0) return;
    Storage& storage = step_.storages[stored->storage];
    storage.role = StorageRole::Gradient;
    storage.tensor = step_.storages[leaf->storage].tensor;
}

Value GradientPolicy::of(Value leaf) const {
    const auto found = stored_.find(leaf);
    return found == stored_.end() ? nullptr : found->second;
}

Values GradientPolicy::leaves() const {
    Values all;
    for (const auto& [leaf, gradient] : stored_) all.push_back(leaf);
    std::ranges::sort(all, {}, [](Value leaf) { return leaf->storage.value; });
    return all;
}

void GradientPolicy::beforeBackward() {
    for (const auto& [leaf, gradient] : stored_) leaf->grad = nullptr;
}

void GradientPolicy::afterBackward() {
    for (const auto& [leaf, gradient] : stored_) leaf->grad = gradient;
}

}  // namespace tidemark
