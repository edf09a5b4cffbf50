#pragma once

#include <QColor>
#include <QString>

#include "ui/charts/module_groups.h"

namespace tidemark {

enum class Stacking : std::uint8_t { Category, Module, Tensor };
inline constexpr std::array<const char*, 3> stackingNames{"category", "module", "tensor"};

/// One result's memory, split into at most six bands that add up to its total at every run.
struct TimelineBands {
    struct Band {
        QString label;  ///< Empty for a band that holds nothing.
        QColor color;
        std::vector<Lifetime> copies;  ///< Of a band that is one tensor.
    };

    /// Near the device's capacity, the overhead takes one of the six.
    static int mostFor(const Result& result) { return categoryCount - (result.model->nearsDevice() ? 1 : 0); }

    static TimelineBands byCategory(const Result& result);
    static TimelineBands byModule(const Result& result, const ModuleGroups& groups);
    /// The largest tensors that are alive at `run` and not all through the step, after the largest that `selected`
    /// makes.
    static TimelineBands byTensor(const Result& result, int run, Range selected);

    std::array<Band, categoryCount> bands;  ///< Bottom first.
    std::vector<CategoryBytes> live;
};

}  // namespace tidemark
